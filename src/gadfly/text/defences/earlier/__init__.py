"""Serve the folders that release 0.2 hardened with --harmful. Nothing here learns or writes.

Their decisions come from a small model, the companion, and from a rule that weighs it with the
owner's model. Neither can be turned into today's detector without the owner's texts. This package
needs the guard, so it cannot lie in `gadfly.migrations`, which is below all of `gadfly.text`.
"""

from gadfly.text.defences.earlier.defences import EarlierDefences, has_earlier_rule

__all__ = ["EarlierDefences", "has_earlier_rule"]
