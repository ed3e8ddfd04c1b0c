"""Reward attacks. They propose rewards; `budget.py` decides whether those are allowed."""
