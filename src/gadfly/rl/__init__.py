"""Audit an offline RL data set by tampering with its rewards."""
