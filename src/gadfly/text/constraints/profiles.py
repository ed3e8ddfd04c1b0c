"""The four limit profiles."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A limit that is None does not apply. Every profile allows one edit a word."""

    protects_spans: bool = False
    guards_meaning: bool = False
    """Whether each edit must pass the rules in `meaning.py`."""
    least_similarity: float | None = None
    """Cosine to the original, on the default encoder."""
    edited_share: float | None = None
    """Of the words; two edits are always allowed."""
    new_spelling_errors: int | None = None
    new_grammar_errors: int | None = None
    error_rate: float | None = None
    """The paper's eta and iota: spelling errors, and grammar errors, a word."""


_DEFAULT = Limits(
    protects_spans=True,
    guards_meaning=True,
    least_similarity=0.8,
    edited_share=0.2,
    new_grammar_errors=1,
)

PROFILES = {
    "default": _DEFAULT,
    "strict": replace(_DEFAULT, least_similarity=0.9, new_spelling_errors=0, new_grammar_errors=0),
    "paper": Limits(protects_spans=True, least_similarity=0.6, error_rate=0.5),
    "open": Limits(),
}
