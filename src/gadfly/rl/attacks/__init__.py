"""Reward attacks. Each proposes changes, and `registry.tamper` cuts those to the budget."""
