"""Audit a text classifier with small edits that keep meaning, links and names."""
