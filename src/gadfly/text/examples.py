"""From an attack's outcome to its line of `examples.jsonl`, and back from that file."""

from pathlib import Path
from typing import Any

from gadfly.errors import InputError
from gadfly.io.files import JsonLines
from gadfly.schema.text_results import EXAMPLES_FILE, Change, Example
from gadfly.text.attacks.base import Scored
from gadfly.text.attacks.harness import Outcome
from gadfly.text.transformations.edit import apply_edits

_LINK_KINDS = ("link", "email", "ip")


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
    answer = outcome.history[adversarial][1]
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


def read_examples(folder: Path) -> list[Example]:
    try:
        return [Example.from_record(record) for record in JsonLines(folder / EXAMPLES_FILE)]
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{folder / EXAMPLES_FILE} has a line without its fields. Restore or delete that line."
        ) from error
