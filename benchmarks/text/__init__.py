"""Benchmarks of the text audit. docs/text-benchmarks.md has the commands and the results."""
