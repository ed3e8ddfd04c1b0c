"""How fast the text audit is, beside TextAttack."""
