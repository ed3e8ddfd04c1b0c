"""What the text benchmarks share: their data, their models, and attacks outside an audit."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gadfly import HardenSettings, TextSettings, TrainSettings, harden_text, train_classifier
from gadfly.jobs.progress import silent
from gadfly.models.answers.parser import AnswerParser
from gadfly.models.oracle import Oracle
from gadfly.text.attacks.base import Attack, AttackContext, Scored
from gadfly.text.classifiers.store import MODEL_FILE
from gadfly.text.data.corpus import Row
from gadfly.text.plan import make_plan
from gadfly.text.results import Example
from gadfly.text.runner.chunk import ChunkContext
from gadfly.text.runner.confirmation import Confirmation
from gadfly.text.runner.example_log import ExampleLog
from gadfly.text.runner.ledger import Ledger
from gadfly.text.runner.runner import Runner

NO_BUDGET = 10**9
HARMFUL = {"jigsaw_toxic": "toxic", "sms_spam": "spam"}


def papers_edits(**settings: Any) -> TextSettings:
    """Return settings with Table 1's edits alone, under which a baseline may rank every word."""
    usual = {
        "family": ("typo", "wording"),
        "family_texts": 0,
        "prune_texts": 0,
        "language": "en",
        "probe_share": 1,
    }
    return TextSettings(**usual | {"in_full": True} | settings)


@dataclass(frozen=True, kw_only=True)
class Workshop:
    data: Path
    """The folder that holds text/NAME.csv.gz and lexicon/."""
    work: Path = Path("out/benchmarks")
    """For models and run folders. The same command resumes from them."""
    results: Path = Path(__file__).parent / "attacks" / "results"
    """What is already in this folder is not run again."""

    def corpus(self, name: str) -> Path:
        return self.data / "text" / f"{name}.csv.gz"

    def model(self, corpus: str, arch: str) -> str:
        """A --model. gadfly's own are trained once, with their defaults, on the train split."""
        if arch == "distilbert":
            return "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"
        folder = self.work / "models" / corpus / arch
        if arch == "hardened":
            if not (folder / "summary.json").exists():
                # The defence does not depend on the audits that judge it, so those are tiny.
                small = {"attack": "random", "max_texts": 10, "family_texts": 0}
                settings = HardenSettings(harmful=HARMFUL.get(corpus), **small)
                harden_text(
                    self.corpus(corpus), folder, settings, model=self.model(corpus, "linear")
                )
        elif not (folder / MODEL_FILE).exists():
            train_classifier(self.corpus(corpus), folder, TrainSettings(arch=arch))
        return str(folder)


class Rerun:
    """The texts, limits and harness of an audit, for other attacks or other rows."""

    def __init__(self, data: Path, model: str, settings: TextSettings, run: Path) -> None:
        self.plan = make_plan(data, None, model, settings)
        self._run = run

    @cached_property
    def context(self) -> AttackContext:
        plan = self.plan
        parser = AnswerParser(plan.target, plan.decision.labels, plan.settings)
        oracle = Oracle(parser, self._run / "answers.jsonl")
        return AttackContext(
            oracle, plan.decision, plan.constraints, plan.settings, plan.target.flags
        )

    def attack(
        self, attacks: dict[str, Attack], rows: list[Row], budget: int, name: str
    ) -> list[Example]:
        out = self._run.with_name(f"{self._run.name}-{name}")
        context = replace(self.context, settings=replace(self.plan.settings, budget=budget))
        confirmation = Confirmation(self.context.oracle, context.decision)
        ledger = Ledger(replace(context.settings, max_queries=None), len(rows))
        shared, log = ChunkContext(attacks, context, confirmation), ExampleLog(out)
        with (
            silent(name, len(rows)) as advance,
            Runner("leading", shared, ledger, log, advance) as runner,
        ):
            return runner.run(self._first_texts(rows), budget)

    def _first_texts(self, rows: list[Row]) -> list[Scored]:
        """Score the rows, up to the last that an audit's --max-texts would take."""
        texts, most = self.context.score(rows), self.plan.settings.max_texts or len(rows)
        right = [at for at, text in enumerate(texts) if self.context.is_correct(text)]
        return texts[: right[most - 1] + 1] if len(right) >= most else texts
