"""The guard is a normaliser that restores disguised and mistyped words before a model sees them."""

from gadfly.text.defences.guard.corrections import Correction, corrected
from gadfly.text.defences.guard.guard import ODDITIES, Guard, Reading

__all__ = ["ODDITIES", "Correction", "Guard", "Reading", "corrected"]
