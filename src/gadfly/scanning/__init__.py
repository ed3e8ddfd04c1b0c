"""The statistics of a scan for tampering, which know nothing of rewards, actions or episodes."""
