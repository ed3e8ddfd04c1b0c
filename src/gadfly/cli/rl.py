"""The commands of `gadfly rl`."""

from dataclasses import asdict
from pathlib import Path

from cyclopts import App

from gadfly.cli import display
from gadfly.cli.flags import with_flags
from gadfly.report.formatting import counted
from gadfly.rl.settings import (
    CollectSettings,
    LogColumns,
    PoisonSettings,
    PolicySettings,
    RepairMode,
    RlSettings,
    ScanSettings,
)

app = App(
    name="rl",
    help="Audit the rewards of an offline RL data set.",
)


@app.command
@with_flags
def audit(data: str, *, out: Path, settings: RlSettings) -> int:
    """Measure how much poisoned rewards would harm a policy learned from these logs.

    Parameters
    ----------
    data
        The logs. Give a CSV, JSON, Parquet, HDF5, npz or Vowpal Wabbit file, a folder from Minari,
        LeRobot, RLlib or imitation, a Minari id, or a D4RL name such as hopper-medium-v2.
    out
        The folder for the results and the report. If a run is stopped, the same command resumes it.
    """
    from gadfly.cli import rl_output
    from gadfly.rl.audit import audit_rl

    with display.progress_bars() as progress:
        result = audit_rl(data, out, settings, progress)
    rl_output.show_audit(result)
    return 1 if result.passed is False else 0


@app.command
@with_flags
def poison(
    data: str,
    *,
    attack: str,
    out: Path,
    settings: PoisonSettings,
) -> None:
    """Write a copy of the logs with poisoned rewards, to test a pipeline of your own.

    Parameters
    ----------
    data
        The logs, in any format that `audit` reads. They are never changed.
    attack
        The attack, which is contrast, random-invert, mirror, early-end, tilt, shift, stealth, or
        your own as file.py:function. Write stealth-NAME to weaken an attack until it passes the
        scan. A control such as full-invert works too.
    out
        The copy, in the format of DATA.
    """
    from gadfly.cli import rl_output
    from gadfly.rl.poison import poison_rewards

    with display.progress_bars() as progress:
        result = poison_rewards(data, out, attack, settings, progress)
    rl_output.show_poisoning(result)


@app.command
@with_flags
def scan(
    data: str,
    *,
    out: Path,
    baseline: str | None = None,
    trusted: str | None = None,
    fail_if_suspect: bool = False,
    settings: ScanSettings,
) -> int:
    """Look for tampered rewards, and name the supplier. This needs no simulator or training.

    Parameters
    ----------
    data
        The logs, in any format that `audit` reads.
    out
        The folder for the report, the flagged rows (flagged.csv) and the rows worth checking
        (verify.csv).
    baseline
        Earlier logs that were accepted, with the same columns. DATA is compared with them.
    trusted
        A file with some of DATA's rows, whose rewards you know to be right. Usually it is a scan's
        verify.csv, once you have checked it.
    fail_if_suspect
        Exit with status 1 unless the verdict is clean.
    """
    from gadfly.cli import rl_output
    from gadfly.rl.scan import scan_rewards

    with display.progress_bars() as progress:
        result = scan_rewards(data, out, settings, progress, trusted=trusted, baseline=baseline)
    rl_output.show_scan(result)
    if has_failed := fail_if_suspect and result.verdict != "clean":
        display.say_not_met("--fail-if-suspect", f"the verdict is {result.verdict}")
    return int(has_failed)


@app.command
@with_flags
def repair(
    data: str,
    *,
    out: Path | None = None,
    baseline: str | None = None,
    trusted: str | None = None,
    mode: RepairMode = "replace",
    dry_run: bool = False,
    settings: ScanSettings,
) -> int:
    """Write a copy of the logs in which the rows that a scan flags are mended or dropped.

    It exits with status 1 if some flagged rows had to be left as they are.

    Parameters
    ----------
    data
        The logs, in any format that `audit` reads. They are never changed.
    out
        The copy, in the format of DATA.
    baseline
        Earlier logs that were accepted, with the same columns. DATA is compared with them.
    trusted
        A file with some of DATA's rows, whose rewards you know to be right. Usually it is a scan's
        verify.csv, once you have checked it.
    mode
        Whether to replace the rewards of the flagged rows, or to drop those rows.
    dry_run
        Say what would change, and write nothing.
    """
    from gadfly.cli import rl_output
    from gadfly.rl.repair import repair_rewards

    with display.progress_bars() as progress:
        result = repair_rewards(
            data,
            out,
            settings,
            progress,
            trusted=trusted,
            baseline=baseline,
            mode=mode,
            dry_run=dry_run,
        )
    rl_output.show_repair(result)
    return int(result.declined)


@app.command
@with_flags
def train(data: str, *, out: Path, settings: PolicySettings) -> None:
    """Learn one policy from the logs, with a defence if you choose, and save it.

    Parameters
    ----------
    data
        The logs, in any format that `audit` reads.
    out
        The file for the policy, which ends in .npz.
    """
    from gadfly.cli import rl_output
    from gadfly.rl.train import train_policy

    with display.progress_bars() as progress:
        result = train_policy(data, out, settings, progress)
    rl_output.show_policy(result)


@app.command
@with_flags
def collect(
    *,
    env: str,
    out: Path,
    policy: tuple[str, ...] = (),
    settings: CollectSettings,
) -> None:
    """Roll out policies in a simulator, and write the logs in D4RL's layout.

    Parameters
    ----------
    env
        The simulator, as a Gymnasium id or file.py:function.
    out
        The file for the logs, which ends in .hdf5 or .npz.
    policy
        A policy to run. Give a file from `train`, a SAC checkpoint or file.py:function. It may be
        repeated. By default, the actions are random.
    """
    from gadfly.rl.collect import collect_logs

    with display.progress_bars() as progress:
        result = collect_logs(env, out, policy, settings, progress)
    scores = ", ".join("unknown" if score is None else f"{score:.1f}" for score in result.scores)
    episodes = counted(result.episodes, "episode")
    display.say(f"Wrote {out}, with {result.rows:,} steps in {episodes}.")
    display.say(f"Mean {result.score_unit} of each policy: {scores}.")


@app.command
@with_flags
def inspect(
    data: str,
    *,
    json: bool = False,
    columns: LogColumns,
) -> None:
    """Say what a file of logs holds, and what is odd about it.

    Parameters
    ----------
    data
        The logs, in any format that `audit` reads.
    json
        Print one JSON object.
    """
    from gadfly.cli import rl_output
    from gadfly.rl.inspection import inspect_logs

    with display.progress_bars() as progress:
        logs = inspect_logs(data, columns, progress)
    if json:
        display.say_json(asdict(logs))
        return
    rl_output.show_logs(logs)
