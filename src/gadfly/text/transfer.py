"""Measure whether the examples that were found against one model fool others."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gadfly.core.files import read_json, require_format, write_json
from gadfly.core.run_folder import holding
from gadfly.core.stats import rate_interval
from gadfly.jobs.progress import Progress, silent
from gadfly.models.settings import ModelSettings
from gadfly.models.target import Model
from gadfly.report.pages import write_pages
from gadfly.text.finished import ExampleScorer, FinishedAudit
from gadfly.text.report.kinds import AUDIT
from gadfly.text.results import AttackTransfer, Example, TransferRate, Transfers

_FILE = "transfer.json"


def transfer_examples(
    run: str | Path,
    models: Sequence[Model],
    settings: ModelSettings | None = None,
    progress: Progress = silent,
) -> dict[str, dict[str, AttackTransfer]]:
    """Score a run's successes with other models, and return the rates by model and by attack.

    The results are also added to the run's `transfer.json` and to its report.
    """
    folder, settings = Path(run), settings or ModelSettings()
    audit = FinishedAudit(folder)
    results: dict[str, dict[str, AttackTransfer]] = {}
    with holding(folder), progress("Transferring", len(models)) as advance:
        for scorer in [ExampleScorer(model, audit, settings) for model in models]:
            name = (
                scorer.name if scorer.name not in results else f"{scorer.name} {len(results) + 1}"
            )
            results[name] = transfer_to(scorer, audit)
            _store(folder, name, results[name])
            advance(1)
    return results


def transfer_to(scorer: ExampleScorer, audit: FinishedAudit) -> dict[str, AttackTransfer]:
    """Return how often each attack's successes fool one other model."""
    wins = audit.successes
    answers = zip(wins, scorer.gets_right(wins), scorer.is_fooled(wins), strict=True)
    verdicts = [(win, fooled if right else None) for win, right, fooled in answers]
    return {
        attack: _of_attack([pair for pair in verdicts if pair[0].attack == attack])
        for attack in audit.summary.attacks
    }


def _of_attack(verdicts: list[tuple[Example, bool | None]]) -> AttackTransfer:
    """Add up one attack's verdicts. None stands for a wrong original or a missing verdict."""
    classes = {
        label: _rate([fooled for win, fooled in verdicts if win.label == label])
        for label in sorted({win.label for win, _ in verdicts})
    }
    return AttackTransfer(**vars(_rate([fooled for _, fooled in verdicts])), classes=classes)


def _rate(verdicts: list[bool | None]) -> TransferRate:
    eligible, fooled = len(verdicts) - verdicts.count(None), verdicts.count(True)
    return TransferRate(
        examples=len(verdicts),
        eligible=eligible,
        fooled=fooled,
        rate=fooled / eligible if eligible else None,
        interval=rate_interval(fooled, eligible) if eligible else None,
    )


def _store(folder: Path, model: str, result: dict[str, AttackTransfer]) -> None:
    path = folder / _FILE
    empty = {"format": Transfers.format, "models": {}}
    stored: dict[str, Any] = read_json(path) if path.exists() else empty
    require_format(stored, Transfers.format, path)
    stored["models"][model] = {attack: asdict(rate) for attack, rate in result.items()}
    write_json(path, stored | {"format": Transfers.format})
    write_pages(AUDIT, folder)
