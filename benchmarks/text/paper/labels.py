"""Do the published attacks' successes keep their label? Draw a blind sample, and file its labels.

`questions.jsonl` shuffles the successes of both attacks with unedited texts, and shows only each
text and its task. The reader's answers have a line for each, with its `id` and a `label`.
"""

from itertools import chain, islice, zip_longest
from pathlib import Path
from statistics import fmean

import cyclopts

from benchmarks import pages
from gadfly.core.files import JsonLines
from gadfly.core.stats import rate_interval
from gadfly.jobs.seeds import keyed_rng
from gadfly.sweep.results import SweepRow, read_table
from gadfly.text.examples import read_examples

RESULTS = Path(__file__).parent
_LABELS = "labels.jsonl"
_AGENT, _BASELINE, _UNEDITED = "reinforcebug-paper", "textfooler", "unedited"
_SIZES = {_AGENT: 100, _BASELINE: 100, _UNEDITED: 60}
_WORDS_SHOWN = 256  # The networks read no further.


def run(sweep: Path, /, *, answers: Path | None = None) -> None:
    """Write the questions into the sweep's folder, or store a reader's answers to them.

    Parameters
    ----------
    sweep
        The folder of the paper's sweep.
    answers
        The reader's answers. With them, the table on the page is rewritten.
    """
    if answers is None:
        print(f"Wrote the questions to {_write_questions(sweep)}.")
    else:
        _file_answers(sweep, answers)
        pages.fill(RESULTS / "README.md", {"labels": table()})


def _write_questions(sweep: Path) -> Path:
    JsonLines(path := sweep / "questions.jsonl").rewrite(
        {"id": number, "task": item["task"], "text": " ".join(item["text"].split()[:_WORDS_SHOWN])}
        for number, item in enumerate(_sample(sweep))
    )
    return path


def _file_answers(sweep: Path, answers: Path) -> None:
    """Store the labels. Texts are named by their row, as the corpora may not be passed on."""
    given = {line["id"]: line["label"] for line in JsonLines(answers)}
    JsonLines(RESULTS / _LABELS).rewrite(
        {key: item[key] for key in ("task", "row", "attack", "true_label")} | {"label": given[at]}
        for at, item in enumerate(_sample(sweep))
    )


def table() -> pages.Table:
    """Yield each attack's success as the paper counts it, and with only the labels that held."""
    labels, cells = list(JsonLines(RESULTS / _LABELS)), _cells(RESULTS)
    tasks = list(dict.fromkeys(task for task, _ in cells))
    yield ["Texts", "Task", "Labelled as the original", "Success", "Success that keeps the label"]
    for attack in _SIZES:
        own = [line for line in labels if line["attack"] == attack]
        kept = {
            task: [line["label"] == line["true_label"] for line in own if line["task"] == task]
            for task in tasks
        }
        rates = {
            task: (rate := cells[task, attack].measures["success_rate"].mean, rate * fmean(held))
            for task, held in kept.items()
            if attack != _UNEDITED
        }
        for task, held in kept.items():
            yield [attack, task, f"{sum(held)} of {len(held)}", *_percents(*rates.get(task, ()))]
        held = list(chain.from_iterable(kept.values()))
        low, high = _percents(*rate_interval(sum(held), len(held)))
        means = _percents(*map(fmean, zip(*rates.values(), strict=True)))
        yield [attack, "All", f"{sum(held)} of {len(held)} ({low} to {high})", *means]


def _percents(*shares: float) -> list[str]:
    return [f"{share:.1%}" for share in shares]


def _cells(sweep: Path) -> dict[tuple[str, str], SweepRow]:
    """Return the results behind the paper's Table 6, by task and attack."""
    return {
        (Path(row.cell["data"]).name.partition(".")[0], row.cell["attack"]): row
        for row in read_table(sweep).rows
        if row.cell["name"] == "attacks"
    }


def _sample(sweep: Path) -> list[dict]:
    """Draw evenly from the tasks, and no text twice.

    The unedited texts are originals of the agent's other successes. Those lie near the boundary
    between the classes too, so they show how often a reader disagrees with such a text's label.
    """
    rng, cells = keyed_rng(0, "labels"), _cells(sweep)
    sample: list[dict] = []
    for attack in (_BASELINE, _AGENT, _UNEDITED):  # The scarcest successes are drawn first.
        taken, by_task = {(item["task"], item["row"]) for item in sample}, []
        for task in dict.fromkeys(task for task, _ in cells):
            [folder] = cells[task, _AGENT if attack == _UNEDITED else attack].audits
            items = [
                {"task": task, "row": win.row, "attack": attack, "true_label": win.label}
                | {"text": win.original if attack == _UNEDITED else win.adversarial}
                for win in read_examples(sweep / folder)
                if win.status == "success" and (task, win.row) not in taken
            ]
            by_task.append([items[at] for at in rng.permutation(len(items))])
        sample += islice(filter(None, chain.from_iterable(zip_longest(*by_task))), _SIZES[attack])
    return [sample[at] for at in rng.permutation(len(sample))]


if __name__ == "__main__":
    cyclopts.run(run)
