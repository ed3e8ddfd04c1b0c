"""Measure what is proven of a filter with a detector, and what other caps would have given."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from gadfly.core.stats import rate_interval
from gadfly.jobs.progress import Progress, tracked
from gadfly.text.constraints.limits import Constraints
from gadfly.text.defences.blocking import Blocking, blocks
from gadfly.text.defences.detector.edits import (
    RESPELLING_FAMILIES,
    Respellings,
    respelling_operations,
)
from gadfly.text.defences.detector.proof import Prover
from gadfly.text.defences.evaluation import Unedited
from gadfly.text.defences.hardened import Checked
from gadfly.text.results import (
    Hardening,
    ProofScope,
    TextAudit,
    Thresholds,
    TradeOff,
    untested_rows,
)

_COVERS = (
    "The proof covers any text that is added before or after, if a space or a line break sets it "
    "apart. At the same time, it covers every typo, obfuscation and unicode edit that gadfly makes "
    "under its default limits, on any number of words."
)
_LEAVES_OUT = (
    "It does not cover synonyms, paraphrases, two edits to one word, or a typo that makes another "
    "real word or leaves the word unreadable. Nor does it cover an edit that breaks a link or an "
    "e-mail address, a disguise that gadfly does not make, or your own edits."
)


class CleanTexts(NamedTuple):
    """What the detector and the model behind it make of the unedited test texts."""

    is_harmful: np.ndarray
    scores: np.ndarray
    harm: np.ndarray
    is_blocked: np.ndarray
    """Whether the model blocks each text by itself."""

    @classmethod
    def of(cls, unedited: Unedited, retrained: Sequence[Checked] | None, harmful: str) -> Self:
        """`retrained` has the answers of the model behind the detector, if it is a new one."""
        plain, hardened = unedited.checked
        return cls(
            np.array(unedited.labels) == harmful,
            np.array([each.suspicion for each in hardened]),
            np.array([each.probabilities[harmful] for each in retrained or plain]),
            np.array([each.label == harmful for each in retrained or plain]),
        )


def with_guarantees(
    result: Hardening,
    blocking: Blocking,
    audit: TextAudit,
    clean: CleanTexts,
    others: Sequence[Thresholds],
    constraints: Constraints,
    progress: Progress,
) -> Hardening:
    """Return the result with its proven recall on the audited texts, and with its trade-off."""
    untested = untested_rows(audit.examples)
    audited = list({e.row: e.original for e in audit.examples if e.row not in untested}.values())
    respellings = Respellings(constraints, respelling_operations(constraints))
    prover = Prover(blocking.detector, respellings)
    highest = max(each.detector for each in (blocking.thresholds, *others))
    floors = np.array([prover.floor(t, highest) for t in tracked(progress, "Proving", audited)])
    is_proven = floors > blocking.thresholds.detector
    return replace(
        result,
        proven_recall=_share(is_proven),
        proven_recall_interval=rate_interval(int(is_proven.sum()), len(floors))
        if audited
        else None,
        proven_recall_scope=ProofScope(
            families=("padding", "instruction", *RESPELLING_FAMILIES),
            operations=tuple(dict.fromkeys(each.name for each in respellings.operations)),
            covers=_COVERS,
            leaves_out=_LEAVES_OUT,
        ),
        trade_off=[_trade_off(thresholds, clean, floors) for thresholds in others],
        raised_threshold=blocking.thresholds.model,
    )


def _trade_off(thresholds: Thresholds, clean: CleanTexts, floors: np.ndarray) -> TradeOff:
    is_blocked = blocks(thresholds, clean.scores, clean.harm, clean.is_blocked)
    return TradeOff(
        max_false_positives=thresholds.max_false_positives,
        raises_threshold=thresholds.model is not None,
        false_positive_rate=_share(is_blocked[~clean.is_harmful]),
        recall=_share(is_blocked[clean.is_harmful]),
        proven_recall=_share(floors > thresholds.detector),
    )


def _share(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if len(flags) else None
