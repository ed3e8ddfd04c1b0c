"""The reward audit's speed and memory."""
