"""A small model of the harmful class, trained on the owner's texts to see through evasions."""
