"""Share a cap on queries between the attacks. A small one goes to a verdict on many texts."""

from dataclasses import replace
from pathlib import Path

from gadfly.jobs.progress import Progress
from gadfly.schema.text_results import EXAMPLES_FILE
from gadfly.schema.text_settings import TextSettings
from gadfly.text.attacks.base import Attack, AttackContext
from gadfly.text.data.corpus import Row
from gadfly.text.runner.confirmation import Confirmation
from gadfly.text.runner.runner import Findings, Runner


def texts_to_reach(settings: TextSettings, available: int) -> int:
    return min(settings.least_texts, available, settings.max_texts or available)


def attack_within_cap(
    attacks: dict[str, Attack],
    rows: list[Row],
    allowance: float,
    context: AttackContext,
    confirmation: Confirmation,
    out: Path,
    progress: Progress,
) -> Findings:
    """Where the cap is small, the usual controls get only what the strongest attack leaves."""
    settings, together = context.settings, Runner(attacks, context, confirmation, out)
    wanted = texts_to_reach(settings, len(rows))
    if not wanted or allowance >= wanted * together.worst_case(settings.budget):
        return together.run(rows, allowance, progress)

    # A search may be taken up again, so a resumed run replays them all from the journal.
    (out / EXAMPLES_FILE).unlink(missing_ok=True)
    controls = settings.attack[1:] if settings.attack == TextSettings.attack else ()
    leading = {name: attack for name, attack in attacks.items() if name not in controls}
    left = confirmation.oracle.countdown(allowance)
    found = Runner(leading, context, confirmation, out, left).run(
        rows, allowance, progress, at_once=wanted
    )
    if not controls:
        return found
    seen = {example.row for example in found.examples}
    others = Runner(
        {name: attacks[name] for name in controls}, context, confirmation, out, left
    ).run(
        [row for row in rows if row.number in seen],
        found.allowance,
        progress,
        "Controls",
        budget=found.budget,
    )
    return replace(
        found,
        examples=found.examples + others.examples,
        seconds=others.seconds,
        allowance=others.allowance,
    )
