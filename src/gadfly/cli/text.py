"""`gadfly text`: parsing and printing."""

from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from gadfly.cli import display
from gadfly.text.models.settings import TrainSettings
from gadfly.text.settings import Columns, ModelSettings, TextSettings

if TYPE_CHECKING:
    from gadfly.stats import Interval
    from gadfly.text.estimate import TextEstimate
    from gadfly.text.results import TextAudit

app = App(name="text", help="Audit a text classifier.", default_parameter=Parameter(negative=()))

_AS_FLAGS = Parameter(name="*")


@app.command
def audit(
    data: str | None = None,
    test: str | None = None,
    *,
    text: list[str] | None = None,
    out: Path | None = None,
    model: str | None = None,
    dry_run: bool = False,
    settings: Annotated[TextSettings | None, _AS_FLAGS] = None,
) -> int:
    """Find small edits that keep a text's meaning, links and names, and fool the model.

    Parameters
    ----------
    data
        A table of texts and labels, a folder for each class, or hf:NAME.
    test
        A second file. The attacks then learn on DATA and are judged on this one.
    text
        A text to attack, instead of a file. Repeat the flag for several.
    out
        The run folder. The same command on the same folder resumes. [required]
    model
        file.py:function, module:function, hf:NAME, an HTTP address, a folder from `train`,
        or an .onnx, .skops or .joblib file.
        By default, a linear model is trained on a part of DATA.
    dry_run
        Only check the set-up, and estimate the queries and the time.
    """
    from gadfly.errors import InputError
    from gadfly.text.audit import audit_text
    from gadfly.text.estimate import estimate_text_audit

    if (data is None and text is None) or (test and text):
        raise InputError("Give DATA, DATA and a second file, or --text with or without DATA.")
    learned_on, attacked = data or text, test or text
    if dry_run:
        _show_estimate(estimate_text_audit(learned_on, settings, model=model, test=attacked))
        return 0
    if out is None:
        raise InputError("--out is missing. Give a folder for the results.")
    with display.progress_bars() as progress:
        result = audit_text(learned_on, out, settings, progress, model=model, test=attacked)
    show_audit(result)
    return 1 if result.passed is False else 0


@app.command
def train(
    data: str,
    *,
    out: Path,
    settings: Annotated[TrainSettings | None, _AS_FLAGS] = None,
    columns: Annotated[Columns | None, _AS_FLAGS] = None,
) -> None:
    """Train a classifier to audit.

    Parameters
    ----------
    data
        A table of texts and labels, a folder for each class, or hf:NAME.
        Rows whose split is test only measure the model.
    out
        The model's folder, which --model takes.
    """
    from gadfly.text.train import train_classifier

    with display.progress_bars() as progress:
        result = train_classifier(data, out, settings, progress, columns=columns)
    display.warn(result.warnings)
    display.say(f"Wrote {out}: a model of {', '.join(result.labels)}.")
    for part, accuracy, texts in (
        ("validation", result.validation_accuracy, result.validation_texts),
        ("test", result.test_accuracy, result.test_texts),
    ):
        if accuracy is not None:
            display.say(f"Balanced accuracy on {texts:,} {part} texts: {accuracy:.1%}.")


@app.command
def transfer(
    run: Path,
    *,
    model: Annotated[list[str], Parameter(consume_multiple=True)],
    settings: Annotated[ModelSettings | None, _AS_FLAGS] = None,
) -> None:
    """Try the examples that an audit found on other models.

    Parameters
    ----------
    run
        A finished audit's folder. The results join its transfer.json and its report.
    model
        One or more models, each as in `audit`.
    """
    from gadfly.text.transfer import transfer_examples

    with display.progress_bars() as progress:
        results = transfer_examples(run, model, settings, progress)
    for name, attacks in results.items():
        display.say(f"{name}, on the examples whose original it gets right:")
        rows = [
            (attack, f"{rate.fooled:,} of {rate.eligible:,}", *_share(rate.rate, rate.interval))
            for attack, rate in attacks.items()
        ]
        display.say_table(("attack", "fooled", "rate", "95% interval"), rows)
    display.say(f"Report: {run / 'report.html'}")


@app.command
def inspect(
    data: str, *, json: bool = False, columns: Annotated[Columns | None, _AS_FLAGS] = None
) -> None:
    """Say what a file of texts holds, as gadfly reads it.

    Parameters
    ----------
    data
        A table of texts and labels, a folder for each class, or hf:NAME.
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
        + _columns(facts.text_column, facts.label_column)
    )
    display.say(f"Empty: {facts.empty_texts:,}. Repeated: {facts.repeated_texts:,}.")
    if facts.splits:
        display.say(f"Split: {', '.join(f'{n:,} {name}' for name, n in facts.splits.items())}.")
    display.say_table(("label", "texts"), [(name, f"{n:,}") for name, n in facts.labels.items()])
    display.warn(facts.warnings)


def show_audit(result: "TextAudit") -> None:
    """The short verdict of a finished audit."""
    rows = [
        (
            name,
            f"{attack.succeeded:,} of {attack.attacked:,}",
            *_share(attack.success_rate if attack.attacked else None, attack.interval),
            f"{attack.mean_queries:.1f}",
            f"{attack.learning_queries:,}",
        )
        for name, attack in result.attacks.items()
    ]
    display.say(_columns(result.text_column, result.label_column))
    display.say_table(("attack", "fooled", "rate", "95% interval", "queries", "learning"), rows)
    display.say(result.verdict, style="bold")
    display.warn(warning for warning in result.warnings if warning not in result.verdict)
    if result.resumed_answers:
        display.say(
            f"Resumed with {result.resumed_answers:,} saved answers. "
            "If the model has changed since, choose another --out."
        )
    if result.passed is False:
        left = f"accuracy under attack is {result.accuracy_under_attack:.3f}"
        reason = "inconclusive" if result.inconclusive else left
        display.say(f"--fail-under is not met: {reason}.", style="red")
    display.say(f"Report: {result.folder / 'report.html'}")


def _show_estimate(estimate: "TextEstimate") -> None:
    display.say(
        f"At most {estimate.queries_total:,} queries: {estimate.learning_queries:,} to learn, "
        f"and the rest for {estimate.texts:,} texts. Most searches end well before their budget."
    )
    if estimate.model_seconds is not None:
        display.say(
            f"The model's time for them all would be about "
            f"{timedelta(seconds=round(estimate.model_seconds))} (h:mm:ss), "
            f"going by the {estimate.queries_sent} queries just sent."
        )


def _columns(texts: str, labels: str | None) -> str:
    return f"Text column: {texts!r}. Label column: {'none' if labels is None else repr(labels)}."


def _share(rate: float | None, interval: "Interval") -> tuple[str, str]:
    return ("", "") if rate is None else (f"{rate:.1%}", "{:.1%} to {:.1%}".format(*interval))
