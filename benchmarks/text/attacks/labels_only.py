"""What the searches find when the model gives only its label, beside its probabilities."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.pages import Table
from benchmarks.text.workshop import Workshop, papers_edits
from gadfly import audit_text, load_classifier
from gadfly.core.files import read_json, write_json

RESULTS = "labels-only.json"
_SETTINGS = papers_edits(attack=("guided", "random"), max_texts=200)
_FIELDS = ("attacked", "succeeded", "interval", "mean_queries")


def run_missing(workshop: Workshop) -> None:
    if (workshop.results / RESULTS).exists():
        return
    classifier = load_classifier(workshop.model("rt_polarity", "linear"))

    def label_only(texts: Sequence[str]) -> list[str]:
        return [classifier.labels[index] for index in classifier(texts).argmax(axis=1)]

    results = {}
    for answers, model in (("Probabilities", classifier), ("Labels", label_only)):
        run = workshop.work / "labels-only" / answers.lower()
        audit = audit_text(workshop.corpus("rt_polarity"), run, _SETTINGS, model=model)
        results[answers] = {
            name: {field: getattr(result, field) for field in _FIELDS}
            for name, result in audit.attacks.items()
        }
    write_json(workshop.results / RESULTS, results)


def table(results: Path) -> Table:
    yield ["The model gives", *_SETTINGS.attack]
    for answers, attacks in read_json(results / RESULTS).items():
        yield [
            answers,
            *(
                f"{100 * own['succeeded'] / own['attacked']:.1f} "
                f"({100 * own['interval'][0]:.0f}-{100 * own['interval'][1]:.0f}) "
                f"at {own['mean_queries']:.1f}"
                for own in attacks.values()
            ),
        ]
