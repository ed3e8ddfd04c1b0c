"""ReinforceBug as published: one flat action space over the corpus's important words."""
