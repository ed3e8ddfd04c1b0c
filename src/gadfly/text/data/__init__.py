"""Files to labelled texts."""
