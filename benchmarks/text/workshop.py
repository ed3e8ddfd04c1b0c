"""The data and the models that the text benchmarks share."""

import csv
import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gadfly import HardenSettings, TrainSettings, harden_text, train_classifier
from gadfly.text.classifiers.store import MODEL_FILE

HARMFUL = {
    "jigsaw_toxic": "toxic",
    "sms_spam": "spam",
    "twitter_spam": "spam",
    "enron_spam": "spam",
}
"""The class to be caught, in each corpus that has one."""
_DISTILBERT = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_ROWS_TO_FINE_TUNE_ON = 6000

Row = dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Workshop:
    data: Path
    """The folder that holds the corpora. Without it, only the tables are written."""
    work: Path = Path("out/benchmarks")
    """The folder for models and runs. The same command resumes from them."""
    textattack: Path | None = None
    """The Python of an environment that has TextAttack. Only the page on speed needs it."""

    def corpus(self, name: str) -> Path:
        return self.data / "text" / f"{name}.csv.gz"

    def rows(self, corpus: str, split: str | None = None) -> list[Row]:
        csv.field_size_limit(1_000_000)
        with gzip.open(self.corpus(corpus), "rt", encoding="utf-8", newline="") as file:
            return [row for row in csv.DictReader(file) if split in (None, row.get("split"))]

    def training_sample(self, corpus: str, size: int) -> tuple[list[str], list[str]]:
        """Return the texts and the labels of random training rows."""
        rows = self.rows(corpus, "train")
        drawn = [rows[at] for at in np.random.RandomState(0).permutation(len(rows))[:size]]
        return [row["text"] for row in drawn], [row["label"] for row in drawn]

    def folder(self, study: str, cell: str) -> Path:
        return self.work / study / cell.replace(", ", "-").replace(" ", "-")

    def model(self, corpus: str, kind: str) -> str:
        """Return a value for --model. Each model is made once, from the corpus's train split.

        `kind` is one of gadfly's architectures, `distilbert`, `transformer` or `hardened`. The
        last is the linear model with the detector, or with the guard if no class is harmful.
        """
        folder = self.work / "models" / corpus / kind
        if kind == "distilbert":
            return _DISTILBERT
        if kind == "transformer":
            if not (folder / "config.json").exists():
                from benchmarks.text.transformer import fine_tune  # Loads PyTorch.

                fine_tune(*self.training_sample(corpus, _ROWS_TO_FINE_TUNE_ON), folder)
            return f"hf:{folder}"
        if kind == "hardened":
            if not (folder / "summary.json").exists():
                self._harden(corpus, folder)
        elif not (folder / MODEL_FILE).exists():
            train_classifier(self.corpus(corpus), folder, TrainSettings(arch=kind))
        return str(folder)

    def _harden(self, corpus: str, folder: Path) -> None:
        """A defence does not depend on the audits that judge it, so those are tiny here."""
        harmful = HARMFUL.get(corpus)
        settings = HardenSettings(
            harmful=harmful,
            defence="detector" if harmful else "guard",
            attack="random",
            max_texts=10,
            family_texts=0,
            workers=1,
        )
        harden_text(self.corpus(corpus), folder, settings, model=self.model(corpus, "linear"))
