"""A line of `examples.jsonl`: what one attack did to one text."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from gadfly.text.attacks.arena import Scored
from gadfly.text.attacks.harness import Outcome
from gadfly.text.transformations.edit import apply_edits
from gadfly.text.transformations.words import find_words

EXAMPLES_FILE = "examples.jsonl"
MEASURES = ("perturbation", "confidence", "similarity", "spelling_errors", "grammar_errors")
_LINK_KINDS = ("link", "email", "ip")


@dataclass(frozen=True)
class Change:
    """`original[start:end]`, which is `old`, became `new`."""

    start: int
    end: int
    old: str
    new: str
    operation: str


@dataclass(frozen=True, kw_only=True)
class Example:
    attack: str
    row: int
    label: str
    original: str
    adversarial: str | None = None
    status: Literal["success", "failed", "out_of_budget", "skipped"]
    queries: int = 0
    probes: int = 0
    """Of the queries, those that only asked what words are worth."""
    unconfirmed: int = 0
    """Flips that did not hold when the model was asked again."""
    original_label: str
    """The model's decision on the original."""
    original_confidence: float
    adversarial_label: str | None = None
    edits: list[Change] = field(default_factory=list)
    confidence: float | None = None
    """The probability of `adversarial_label`: the paper's PCS."""
    perturbation: float | None = None
    """The share of the words that were edited."""
    similarity: float | None = None
    spelling_errors: float | None = None
    """In the adversarial text, for each word."""
    grammar_errors: float | None = None
    has_link: bool | None = None
    link_changed: bool | None = None

    @property
    def cost(self) -> int:
        """Its queries, and the second answers that checked its flips."""
        return self.queries + self.unconfirmed + (self.status == "success")

    def to_record(self) -> dict[str, Any]:
        return vars(self) | {"edits": [dict(vars(edit)) for edit in self.edits]}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Example":
        if "probes" not in record:
            record = record | {"probes": _most_probes(record)}
        known = {item.name: record[item.name] for item in fields(cls)}
        known["edits"] = [Change(**edit) for edit in record["edits"]]
        return cls(**known)


def _most_probes(record: dict[str, Any]) -> int:
    """Format 1 did not count them. These attacks spent up to one a word."""
    ranks_words = record["attack"] in ("greedy", "textfooler", "textbugger")
    return min(record["queries"], len(find_words(record["original"]))) if ranks_words else 0


def skipped_example(attack: str, scored: Scored, labels: tuple[str, ...]) -> Example:
    return Example(**_of_original(attack, scored, labels), status="skipped")


def example_of(attack: str, outcome: Outcome, labels: tuple[str, ...]) -> Example:
    return Example(
        **_of_original(attack, Scored(outcome.case.row, outcome.case.original), labels),
        status=outcome.status,
        queries=outcome.queries,
        probes=outcome.probes,
        unconfirmed=outcome.unconfirmed,
        **_of_success(outcome, labels),
    )


def _of_original(attack: str, scored: Scored, labels: tuple[str, ...]) -> dict[str, Any]:
    row, answer = scored
    return {
        "attack": attack,
        "row": row.number,
        "label": row.label,
        "original": row.text,
        "original_label": labels[answer.decided],
        "original_confidence": float(answer.probabilities[answer.decided]),
    }


def _of_success(outcome: Outcome, labels: tuple[str, ...]) -> dict[str, Any]:
    if not (edits := outcome.success):
        return {}
    document = outcome.case.document
    adversarial = apply_edits(document.text, edits)
    answer = outcome.trail[adversarial][1]
    links = [span for span in document.spans if span.kind in _LINK_KINDS]
    return {
        "adversarial": adversarial,
        "adversarial_label": labels[answer.decided],
        "edits": [
            Change(e.start, e.end, document.text[e.start : e.end], e.replacement, e.operation)
            for e in sorted(edits, key=lambda edit: edit.start)
        ],
        "confidence": float(answer.probabilities[answer.decided]),
        "perturbation": len(edits) / len(document.words),
        "similarity": min(document.similarity(edits), 1.0),
        "spelling_errors": document.spelling_rate(edits),
        "grammar_errors": document.grammar_rate(edits),
        "has_link": bool(links),
        "link_changed": any(e.start < s.end and s.start < e.end for e in edits for s in links),
    }
