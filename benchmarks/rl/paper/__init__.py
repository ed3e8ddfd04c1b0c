"""The policy contrast paper's evaluation, on D4RL-style data."""
