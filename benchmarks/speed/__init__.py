"""How fast gadfly is, beside other tools."""
