"""The guard and adversarial training."""
