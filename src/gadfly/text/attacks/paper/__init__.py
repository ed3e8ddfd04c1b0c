"""ReinforceBug as published: an agent that learns how to edit the corpus's important words."""
