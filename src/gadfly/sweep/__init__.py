"""A grid of audits as trials that share their trainings. `run.py` tells the story."""
