"""The evaluation of the ReinforceBug paper."""
