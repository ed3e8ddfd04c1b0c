"""Find out how easily a learning system is misled, where, and what fixes it."""
