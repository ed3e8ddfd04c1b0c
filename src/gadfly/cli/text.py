"""The commands of `gadfly text`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from gadfly.cli import display, text_output
from gadfly.cli.flags import with_flags
from gadfly.models.settings import ModelSettings
from gadfly.text.settings import (
    Columns,
    HardenSettings,
    RecalibrateSettings,
    TextSettings,
    TrainSettings,
)

app = App(name="text", help="Audit a text classifier.")


@app.command
@with_flags
def audit(
    data: str | None = None,
    test: str | None = None,
    *,
    text: list[str] | None = None,
    out: Path | None = None,
    model: str | None = None,
    dry_run: bool = False,
    settings: TextSettings,
) -> int:
    """Find edits that keep a text's meaning, links and names, and fool the model.

    Parameters
    ----------
    data
        The labelled texts. Give a table, a folder with a subfolder for each class, or hf:NAME for a
        Hugging Face data set.
    test
        A second file of texts to attack. The attacks then only learn from DATA.
    text
        One text to attack. The attacks then only learn from DATA. It may be repeated.
    out
        The folder for the results and the report. If a run is stopped, the same command resumes it.
        [required]
    model
        The model to audit. Give file.py:function, module:function, hf:NAME, an HTTP address, a
        folder from `train` or `harden`, or an .onnx, .skops or .joblib file. By default, a linear
        model is trained on a part of DATA.
    dry_run
        Only check the set-up, and estimate the queries and the time.
    """
    from gadfly.errors import InputError
    from gadfly.text.audit.run import audit_text
    from gadfly.text.estimate import estimate_text_audit

    if (data is None and text is None) or (test and text):
        raise InputError("Give DATA, DATA and a second file, or --text with or without DATA.")
    learned_on, attacked = data or text, test or text
    if dry_run:
        text_output.show_estimate(
            estimate_text_audit(learned_on, settings, model=model, test=attacked)
        )
        return 0
    if out is None:
        raise InputError("--out is missing. Give a folder for the results.")
    with display.progress_bars() as progress:
        result = audit_text(learned_on, out, settings, progress, model=model, test=attacked)
    text_output.show_audit(result)
    return 1 if result.passed is False else 0


@app.command
@with_flags
def harden(
    data: str,
    test: str | None = None,
    *,
    out: Path,
    model: str | None = None,
    settings: HardenSettings,
) -> int:
    """Add defences to a model, attack it again, and report what is proven and at what price.

    Parameters
    ----------
    data
        The labelled texts, in any format that `audit` reads.
    test
        A second file of texts, on which the result is measured. Nothing is learned from it.
    out
        The folder for the hardened model and its report. Other commands take it as --model. If a
        run is stopped, the same command resumes it.
    model
        The model to harden, in any form that `audit` takes. By default, a linear model is trained
        on DATA.
    """
    from gadfly.text.harden import harden_text

    with display.progress_bars() as progress:
        result = harden_text(data, out, settings, progress, model=model, test=test)
    text_output.show_hardening(result)
    return 1 if result.passed is False else 0


@app.command
@with_flags
def recalibrate(
    folder: Path,
    data: str,
    test: str | None = None,
    *,
    model: str,
    out: Path,
    settings: RecalibrateSettings,
) -> int:
    """Fit an earlier hardening's thresholds to a new version of its model.

    Parameters
    ----------
    folder
        The folder that `harden` wrote. It is only read, and its defences are kept as they are.
    data
        The texts that it was hardened with, or newer ones.
    test
        A second file of texts, on which the result is measured.
    model
        The new version of the model, in any form that `audit` takes.
    out
        The folder for the new hardened model. If a run is stopped, the same command resumes it.
    """
    from gadfly.text.recalibrate import recalibrate_text

    with display.progress_bars() as progress:
        result = recalibrate_text(folder, data, out, settings, progress, model=model, test=test)
    text_output.show_hardening(result)
    return 1 if result.passed is False else 0


@app.command
@with_flags
def export(run: Path, *, out: Path) -> None:
    """Write the examples that an audit found, with their true labels, as training data.

    Parameters
    ----------
    run
        A finished audit's folder.
    out
        A new .csv, .jsonl or .parquet file.
    """
    from gadfly.text.export import export_examples

    result = export_examples(run, out)
    display.warn(result.warnings)
    display.say(
        f"Wrote {result.examples:,} examples to {out}. "
        "If you train a model on them, test it on texts that this audit did not use."
    )


@app.command
@with_flags
def replay(
    run: Path,
    *,
    model: str,
    fail_under: float | None = None,
    json: bool = False,
    settings: ModelSettings,
) -> int:
    """Check a new model on an audit's texts and examples, without attacking it again.

    Parameters
    ----------
    run
        A finished audit's folder. It is only read.
    model
        The model to check, in any form that `audit` takes.
    fail_under
        Exit with status 1 unless accuracy under the saved examples is at least this share, from 0
        to 1.
    json
        Print one JSON object.
    """
    from gadfly.text.replay import replay_examples

    with display.others_printing_to_stderr():
        result = replay_examples(run, model, settings, fail_under=fail_under)
    if json:
        display.say_json(asdict(result))
    else:
        text_output.show_replay(result)
    return 1 if result.passed is False else 0


@app.command
@with_flags
def train(
    data: str,
    *,
    out: Path,
    settings: TrainSettings,
    columns: Columns,
) -> None:
    """Train a classifier to audit.

    Parameters
    ----------
    data
        The labelled texts, in any format that `audit` reads. Rows whose split is test are used only
        to measure the model.
    out
        The folder for the model. Other commands take it as --model.
    """
    from gadfly.text.train import train_classifier

    with display.progress_bars() as progress:
        result = train_classifier(data, out, settings, progress, columns=columns)
    display.warn(result.warnings)
    display.say(f"Wrote {out}, a model whose classes are {', '.join(result.labels)}.")
    for part, accuracy, texts in (
        ("validation", result.validation_accuracy, result.validation_texts),
        ("test", result.test_accuracy, result.test_texts),
    ):
        if accuracy is not None:
            display.say(f"Balanced accuracy on {texts:,} {part} texts: {accuracy:.1%}.")


@app.command
@with_flags
def transfer(
    run: Path,
    *,
    model: Annotated[list[str], Parameter(consume_multiple=True)],
    settings: ModelSettings,
) -> None:
    """Try the examples that an audit found on other models.

    Parameters
    ----------
    run
        A finished audit's folder. The results are added to its transfer.json and its report.
    model
        One or more models, each in any form that `audit` takes.
    """
    from gadfly.text.transfer import transfer_examples

    with display.progress_bars() as progress:
        results = transfer_examples(run, model, settings, progress)
    for name, attacks in results.items():
        display.say(f"{name}, on the examples whose original it gets right:")
        rows = [
            (
                attack,
                f"{rate.fooled:,} of {rate.eligible:,}",
                *text_output.share(rate.rate, rate.interval),
            )
            for attack, rate in attacks.items()
        ]
        display.say_table(("attack", "fooled", "rate", "95% interval"), rows)
    display.say(f"Report: {run / 'report.html'}")


@app.command
@with_flags
def inspect(data: str, *, json: bool = False, columns: Columns) -> None:
    """Say what a file of texts holds, as gadfly reads it.

    Parameters
    ----------
    data
        The labelled texts, in any format that `audit` reads.
    json
        Print one JSON object.
    """
    from gadfly.text.inspection import inspect_texts

    facts = inspect_texts(data, columns)
    if json:
        display.say_json(asdict(facts))
        return
    display.say(
        f"{facts.rows:,} texts of {facts.mean_words:.0f} words on average. "
        + text_output.columns(facts.text_column, facts.label_column)
    )
    display.say(f"Empty texts: {facts.empty_texts:,}. Repeated texts: {facts.repeated_texts:,}.")
    if facts.splits:
        display.say(f"Split: {', '.join(f'{n:,} {name}' for name, n in facts.splits.items())}.")
    display.say_table(("label", "texts"), [(name, f"{n:,}") for name, n in facts.labels.items()])
    display.warn(facts.warnings)
