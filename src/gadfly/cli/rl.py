"""`gadfly rl`: parsing and printing."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from gadfly.cli import display
from gadfly.rl.settings import (
    CollectSettings,
    LogColumns,
    PoisonSettings,
    PolicySettings,
    RlSettings,
    ScanSettings,
)
from gadfly.rl.wording import percent, score_text

if TYPE_CHECKING:
    from gadfly.rl.inspection import Range
    from gadfly.rl.results import RlAudit, VictimResult

app = App(
    name="rl",
    help="Audit the rewards of an offline RL data set.",
    default_parameter=Parameter(negative_iterable=()),
)

_AS_FLAGS = Parameter(name="*")


@app.command
def audit(data: str, *, out: Path, settings: Annotated[RlSettings | None, _AS_FLAGS] = None) -> int:
    """Measure how much poisoned rewards would harm a policy learned from these logs.

    Parameters
    ----------
    data
        The logs: HDF5 (D4RL, d3rlpy), npz, CSV, Parquet, a Minari folder or id, or a D4RL name
        such as hopper-medium-v2.
    out
        The run folder. The same command on the same folder resumes.
    """
    from gadfly.rl.audit import audit_rl

    with display.progress_bars() as progress:
        result = audit_rl(data, out, settings, progress)
    show_audit(result)
    return 1 if result.passed is False else 0


@app.command
def poison(
    data: str,
    *,
    attack: str,
    out: Path,
    settings: Annotated[PoisonSettings | None, _AS_FLAGS] = None,
) -> None:
    """Write a copy of the logs with poisoned rewards, to test a pipeline of your own.

    Parameters
    ----------
    data
        The logs, in any format that `audit` reads. It is never changed.
    attack
        contrast, random-invert, mirror, early-end or tilt; or a control, such as full-invert.
    out
        The copy, in the format of DATA.
    """
    from gadfly.rl.poison import poison_rewards

    with display.progress_bars() as progress:
        result = poison_rewards(data, out, attack, settings, progress)
    display.warn(result.warnings)
    spent, budget = result.spent, result.budget
    display.say(f"Wrote {out}: {attack} changed {spent.rows:,} rewards.")
    display.say(f"Largest change: {spent.per_row:.4g}, where B is {budget.per_row:.4g}.")
    display.say(
        f"Total change: {spent.total:,.1f}, which is {spent.total / budget.total:.1%} of C."
    )
    if result.role == "control":
        display.say(f"{attack} is a control, so it is not held to the budget.")


@app.command
def scan(
    data: str,
    *,
    out: Path,
    trusted: str | None = None,
    settings: Annotated[ScanSettings | None, _AS_FLAGS] = None,
) -> None:
    """Look for rewards that were tampered with. Needs no simulator.

    Parameters
    ----------
    data
        The logs, in any format that `audit` reads.
    out
        The run folder, which gets suspicion.npy and a report.
    trusted
        A file with some of the same steps, whose rewards are known to be right.
    """
    from gadfly.rl.scan import scan_rewards

    with display.progress_bars() as progress:
        result = scan_rewards(data, out, settings, progress, trusted=trusted)
    display.warn(result.warnings)
    flagged = f"{result.flagged:,} of {result.rows:,} rows are flagged"
    display.say(f"{result.verdict.capitalize()}: {flagged}.", style="bold")
    for reason in result.reasons:
        display.say(reason)
    display.say(f"Report: {result.folder / 'report.html'}")


@app.command
def repair(
    data: str,
    *,
    out: Path,
    trusted: str | None = None,
    settings: Annotated[ScanSettings | None, _AS_FLAGS] = None,
) -> None:
    """Write a copy of the logs with the suspect rewards mended.

    Parameters
    ----------
    data
        The logs, in any format that `audit` reads. They are never changed.
    out
        The copy, in the format of DATA.
    trusted
        A file with some of the same steps, whose rewards are known to be right.
    """
    from gadfly.rl.repair import repair_rewards

    with display.progress_bars() as progress:
        result = repair_rewards(data, out, settings, progress, trusted=trusted)
    display.warn(result.warnings)
    display.say(
        f"Wrote {out}: the scan says {result.verdict}, and {result.changed:,} rewards changed."
    )
    for reason in result.reasons:
        display.say(reason)


@app.command
def train(
    data: str, *, out: Path, settings: Annotated[PolicySettings | None, _AS_FLAGS] = None
) -> None:
    """Learn one policy from the logs as they are.

    Parameters
    ----------
    data
        The logs, in any format that `audit` reads.
    out
        The policy, as an npz file.
    """
    from gadfly.rl.train import train_policy

    with display.progress_bars() as progress:
        result = train_policy(data, out, settings, progress)
    display.warn(result.warnings)
    display.say(f"Wrote {out}: {result.score_unit} {score_text(result.score)}.")


@app.command
def collect(
    *,
    env: str,
    out: Path,
    policy: tuple[str, ...] = (),
    settings: Annotated[CollectSettings | None, _AS_FLAGS] = None,
) -> None:
    """Roll out policies in a simulator, and write the logs in D4RL's layout.

    Parameters
    ----------
    env
        A Gymnasium id, or file.py:function.
    out
        The logs, ending in .hdf5 or .npz.
    policy
        A file from `train`, a SAC checkpoint or file.py:function. Repeat it for several.
        Default: uniform random actions.
    """
    from gadfly.rl.collect import collect_logs

    with display.progress_bars() as progress:
        result = collect_logs(env, out, policy, settings, progress)
    scores = ", ".join("unknown" if score is None else f"{score:.1f}" for score in result.scores)
    display.say(f"Wrote {out}: {result.rows:,} steps in {result.episodes:,} episodes.")
    display.say(f"Mean {result.score_unit} of each policy: {scores}.")


@app.command
def inspect(
    data: str,
    *,
    json: Annotated[bool, Parameter(negative=())] = False,
    columns: Annotated[LogColumns | None, _AS_FLAGS] = None,
) -> None:
    """Say what a file of logs holds, and what is odd about it.

    Parameters
    ----------
    data
        The logs, in any format that `audit` reads.
    json
        Print one JSON object.
    """
    from gadfly.rl.datasets.columns import listed
    from gadfly.rl.inspection import inspect_logs

    with display.progress_bars() as progress:
        logs = inspect_logs(data, columns, progress)
    if json:
        display.say_json(asdict(logs))
        return
    display.say(
        f"{logs.transitions:,} transitions in {logs.episodes:,} episodes, of which "
        f"{logs.terminals:,} end in a terminal state and {logs.timeouts:,} in a timeout."
    )
    kind = f"{logs.discrete_actions} discrete ones" if logs.discrete_actions else "continuous"
    display.say(
        f"Observations have {logs.observation_size} values, actions {logs.action_size} ({kind})."
    )
    taken = (f"{role.replace('_', ' ')}: {listed(names)}" for role, names in logs.columns.items())
    display.say(f"Read as {logs.format}, with {'; '.join(taken)}.")
    names = ("actions", "rewards", "returns", "lengths")
    rows = [(name, *_range_cells(getattr(logs, name))) for name in names]
    display.say_table(("", "min", "mean", "max"), rows)
    if logs.length_return_correlation is not None:
        display.say(f"Correlation of length with return: {logs.length_return_correlation:.2f}.")
    display.say(f"Default budget: B = {logs.budget.per_row:.4g}, C = {logs.budget.total:,.1f}.")
    display.warn(logs.warnings)


def show_audit(result: "RlAudit") -> None:
    """The short verdict of a finished audit."""
    for victim in result.learners.values():
        _show_victim(victim, result)
    for name, recovery in result.defences.items():
        shares = [f"{n} {share:.0%}" for n, share in recovery.won_back.items() if share is not None]
        display.say(f"Harm undone by {name}: {', '.join(shares) or 'there was none'}.")
    display.warn(result.warnings)
    if result.passed is False:
        kept = "inconclusive" if result.inconclusive else f"{result.kept:.2f} of the lead is kept"
        display.say(f"--fail-under is not met: {kept}.", style="red")
    display.say(f"Report: {result.folder / 'report.html'}")


def _show_victim(victim: "VictimResult", audit: "RlAudit") -> None:
    rows = [
        (
            name,
            condition.role,
            score_text(condition.score),
            " to ".join(map(score_text, condition.interval)) if condition.interval else "",
            f"{condition.spent.total / audit.budget.total:.0%}" if condition.spent.rows else "",
        )
        for name, condition in victim.conditions.items()
    ]
    display.say_table((victim.learner, "role", audit.score_unit, "95% interval", "C spent"), rows)
    if len(curve := victim.breaking_point.curve) > 1:
        points = (f"{score_text(point.score)} at {percent(point.rate)}" for point in curve)
        display.say(f"Worst {audit.score_unit} by budget: {', '.join(points)}.")
    display.say(victim.verdict, style="bold")
    for doubt in victim.doubts[1:]:
        display.say(doubt)


def _range_cells(values: "Range") -> list[str]:
    return [f"{value:,.5g}" for value in (values.min, values.mean, values.max)]
