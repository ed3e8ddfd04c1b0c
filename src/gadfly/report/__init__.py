"""Turn a run folder into one HTML file."""
