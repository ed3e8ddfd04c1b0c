"""Restore the words of a text that are surely disguised or mistyped, and leave the rest alone."""

from gadfly.text.defences.guard.corrections import Correction, corrected
from gadfly.text.defences.guard.guard import ODDITIES, Guard

__all__ = ["ODDITIES", "Correction", "Guard", "corrected"]
