"""How well the defences hold against fresh attacks."""
