"""Finding tampered rewards in the logs alone, and mending them."""
