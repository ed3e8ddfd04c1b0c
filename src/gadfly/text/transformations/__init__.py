"""A candidate is its untouched original plus edits at character offsets."""
