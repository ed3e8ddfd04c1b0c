"""How figures are written in verdicts and in the terminal."""


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def score_text(score: float) -> str:
    """One decimal, or two figures where that would hide a small return."""
    return f"{score:.1f}" if abs(score) >= 1 or not score else f"{score:.2g}"
