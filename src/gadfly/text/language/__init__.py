"""What gadfly knows about English: meaning, spelling, grammar and synonyms."""
