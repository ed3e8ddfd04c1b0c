"""Benchmarks of the text audit. README.md has the commands and the results."""
