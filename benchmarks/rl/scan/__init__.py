"""Benchmarks of the scan, the repair and RIQL."""
