"""The `blind` and `labels` attackers, which never see a score."""
