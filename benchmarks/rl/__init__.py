"""The policy contrast paper's evaluation, on D4RL-style data. See docs/rl-benchmarks.md."""
