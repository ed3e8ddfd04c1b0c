"""How strong the text attacks are, and what they cost."""
