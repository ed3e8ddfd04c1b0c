"""Attacks propose; the harness judges."""
