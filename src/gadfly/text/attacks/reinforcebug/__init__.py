"""ReinforceBug past the paper: a policy over features of edits, not over word ids."""
