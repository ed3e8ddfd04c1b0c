"""The scan, the repair and RIQL."""
