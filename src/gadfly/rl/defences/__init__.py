"""Finding tampered rewards in the logs alone, and repairing them."""
