"""Offline learners: one algorithm a file, each a pure update step under one training loop."""
