"""The measurements. Each gives one line of the results."""

import csv
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.meter import measure, resident_megabytes
from benchmarks.text.workshop import Workshop
from gadfly.errors import InputError
from gadfly.text.data.reading import read_corpus
from gadfly.text.examples import read_examples
from gadfly.text.settings import Columns

Figures = dict[str, Any]

SCALE = 10
USUAL_TEXTS = 150
_ROOT = Path(__file__).parents[3]
_HELP_RUNS = 9
_ONE_THREAD = dict.fromkeys(
    ("PJRT_NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)


@dataclass(frozen=True)
class Trials:
    workshop: Workshop
    textattack: Path | None
    """The Python of TextAttack's environment."""

    def linear(self) -> Figures:
        return self._beside_textattack("linear", texts=None, learn_texts=None)

    def distilbert(self) -> Figures:
        return self._beside_textattack("distilbert", texts=100, learn_texts=1000)

    def enron(self) -> Figures:
        data, model = (
            self.workshop.corpus("enron_spam"),
            self.workshop.model("enron_spam", "linear"),
        )
        return self._audit("enron", data, model, attack="guided", budget=50, workers=2)

    def scaling(self) -> Figures:
        """Longer texts are several of one class, joined."""
        corpus = self.workshop.corpus("rt_polarity")
        model = self.workshop.model("rt_polarity", "linear")
        policy = self._policy("default-linear", corpus, model)
        rows = [row for row in read_corpus(corpus, Columns()).rows if row.split == "test"]
        by_label = {row.label: [] for row in rows}
        for row in rows:
            by_label[row.label].append(row.text)
        figures = {}
        sizes = {"usual": (1, 1), "more": (SCALE, 1), "longer": (1, SCALE)}
        for name, (count, length) in sizes.items():
            data = self.workshop.work / "speed" / f"{name}.csv"
            with data.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(
                    [("text", "label")]
                    + [
                        (" ".join(texts[at * length : (at + 1) * length]), label)
                        for label, texts in by_label.items()
                        for at in range(count * USUAL_TEXTS // len(by_label))
                    ]
                )
            figures[name] = self._audit(name, data, model, policy=policy, workers=1)
            figures[name]["data_megabytes"] = data.stat().st_size / 2**20
        return figures

    def help(self) -> Figures:
        """With Python's bytecode cached, as after `pip install`; the first run writes it."""
        command = [Path(sys.executable).with_name("gadfly"), "--help"]
        runs = [
            measure(command, resident_megabytes, PYTHONDONTWRITEBYTECODE="")[1]
            for _ in range(1 + _HELP_RUNS)
        ]
        return {"cpu_seconds": round(median(run["cpu_seconds"] for run in runs[1:]), 3)}

    def _beside_textattack(self, arch: str, texts: int | None, learn_texts: int | None) -> Figures:
        """TextAttack gets just the texts that gadfly attacked, and so skips none."""
        if self.textattack is None:
            raise InputError("Give --textattack the Python of an environment that has TextAttack.")
        data, model = self.workshop.corpus("rt_polarity"), self.workshop.model("rt_polarity", arch)
        policy = self._policy(f"open-{arch}", data, model, limits="open", learn_texts=learn_texts)
        settings = {"attack": "guided", "limits": "open", "max_texts": texts}
        figures = {"gadfly": self._audit(arch, data, model, policy=policy, workers=1, **settings)}

        examples = list(read_examples(self.workshop.work / "speed" / arch))
        labels = sorted({example.label for example in examples})
        attacked = [example for example in examples if example.status != "skipped"]
        job = {
            "model": model,
            "texts": [example.original for example in attacked],
            "classes": [labels.index(example.label) for example in attacked],
        }
        command = [self.textattack, "-P", Path(__file__).with_name("textattack_run.py")]
        return figures | {"textattack": _run(command, job, PYTHONPATH=str(_ROOT / "src"))}

    def _policy(self, name: str, data: Path, model: str, **settings: Any) -> str:
        out = self.workshop.work / "speed" / f"policy-{name}"
        if not (out / "summary.json").exists():
            self._audit(out.name, data, model, attack="guided", max_texts=1, **settings)
        return str(out)

    def _audit(self, name: str, data: Path, model: str, **settings: Any) -> Figures:
        out = self.workshop.work / "speed" / name
        shutil.rmtree(out, ignore_errors=True)  # A resumed run would not time the whole.
        job = {"data": str(data), "model": model, "out": str(out), "settings": settings}
        return _run([sys.executable, "-m", "benchmarks.text.speed.gadfly_run"], job)


def _run(command: list[str | Path], job: dict[str, Any], **variables: str) -> Figures:
    with TemporaryDirectory() as folder:
        job_file = Path(folder, "job.json")
        job_file.write_text(json.dumps(job), encoding="utf-8")
        output, figures = measure(
            [*command, job_file], resident_megabytes, **_ONE_THREAD, **variables
        )
    figures |= json.loads(output.splitlines()[-1])
    return {name: round(x, 3) if isinstance(x, float) else x for name, x in figures.items()}
