"""Do the examples found against one model fool others?"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gadfly.errors import InputError
from gadfly.report.html import write_report
from gadfly.runs.files import read_json, require_format, write_json
from gadfly.runs.folder import holding, read_run
from gadfly.runs.progress import Progress, silent
from gadfly.stats import Interval, rate_interval
from gadfly.text.run.campaign import read_examples
from gadfly.text.run.examples import Example
from gadfly.text.settings import ModelSettings
from gadfly.text.targets.answers import Caller
from gadfly.text.targets.classes import class_order
from gadfly.text.targets.decision import Decision
from gadfly.text.targets.loading import Model, load_target
from gadfly.text.targets.oracle import Oracle

FORMAT = 1
_FILE = "transfer.json"


@dataclass(frozen=True, kw_only=True)
class TransferRate:
    examples: int
    eligible: int
    """The examples whose original this model gets right. Fooling it on the rest is no feat."""
    fooled: int
    rate: float | None
    interval: Interval


@dataclass(frozen=True, kw_only=True)
class AttackTransfer(TransferRate):
    classes: dict[str, TransferRate]


def transfer_examples(
    run: str | Path,
    models: Sequence[Model],
    settings: ModelSettings | None = None,
    progress: Progress = silent,
) -> dict[str, dict[str, AttackTransfer]]:
    """Score a run's successes with other models: by model, then by attack.

    The results join the run's `transfer.json` and its report.
    """
    folder, settings = Path(run), settings or ModelSettings()
    stored = read_run(folder)
    if stored["kind"] != "text" or not (folder / "summary.json").exists():
        raise InputError(f"{folder} is not a finished text audit. Give the --out of one.")
    summary = read_json(folder / "summary.json")
    wins = [example for example in read_examples(folder) if example.status == "success"]
    results: dict[str, dict[str, AttackTransfer]] = {}
    with holding(folder), progress("Transferring", len(models)) as advance:
        for target in [load_target(model, settings) for model in models]:
            labels, _ = class_order(target, summary["labels"], settings)
            if missing := {win.label for win in wins} - set(labels):
                raise InputError(
                    f"{target.name} has the classes {', '.join(labels)}, but not "
                    f"{min(missing)!r}. Give a model for the same task."
                )
            decision = Decision.parse(labels, settings.threshold)
            oracle = Oracle(Caller(target, labels, settings))
            verdicts = _judge(wins, oracle, decision, stored["settings"]["toward"])
            name = (
                target.name if target.name not in results else f"{target.name} {len(results) + 1}"
            )
            results[name] = {
                attack: _of_attack([pair for pair in verdicts if pair[0].attack == attack])
                for attack in summary["attacks"]
            }
            _store(folder, name, results[name])
            advance(1)
    return results


def _judge(
    wins: list[Example], oracle: Oracle, decision: Decision, toward: str | None
) -> list[tuple[Example, bool | None]]:
    """Whether each fools the model; None where the model gets the original wrong."""

    def decide(texts: list[str]) -> list[str]:
        return [decision.labels[i] for i in decision.scores(oracle.ask(texts)).argmax(axis=1)]

    before = decide([win.original for win in wins])
    after = decide([win.adversarial or "" for win in wins])
    return [
        (win, None if old != win.label else new != old and toward in (None, new))
        for win, old, new in zip(wins, before, after, strict=True)
    ]


def _of_attack(verdicts: list[tuple[Example, bool | None]]) -> AttackTransfer:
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
        interval=rate_interval(fooled, eligible),
    )


def _store(folder: Path, model: str, result: dict[str, AttackTransfer]) -> None:
    path = folder / _FILE
    stored: dict[str, Any] = read_json(path) if path.exists() else {"format": FORMAT, "models": {}}
    require_format(stored, FORMAT, path)
    stored["models"][model] = {attack: asdict(rate) for attack, rate in result.items()}
    write_json(path, stored)
    write_report(folder)
