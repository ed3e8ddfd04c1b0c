"""Compares groups of rows: a source with the others, a period, and a delivery with its baseline."""
