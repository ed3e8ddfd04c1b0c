"""`guided` beside the other attacks at equal budgets, and what its learning and its edits add."""

from dataclasses import replace

from benchmarks.pages import Table
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import Workshop
from gadfly import TextSettings, audit_text

CELLS = {
    "rt_polarity, linear": {"max_texts": 200},
    "yelp_polarity, linear": {"max_texts": 100},
}
_BUDGETS = (10, 100)
_ATTACKS = {
    "`guided`": {"attack": "guided"},
    "`guided --learn-texts 0`": {"attack": "guided", "learn_texts": 0},
    "`greedy`": {"attack": "greedy"},
    "`random`": {"attack": "random"},
    "`guided --family typo --family wording`": {"attack": "guided", "family": ("typo", "wording")},
    "`textbugger`": {"attack": "textbugger"},
    "`textfooler`": {"attack": "textfooler"},
}


def measure(workshop: Workshop, cell: str) -> Record:
    corpus, kind = cell.split(", ")
    data, model = workshop.corpus(corpus), workshop.model(corpus, kind)
    usual = TextSettings(family_texts=0, prune_texts=0, workers=1, **CELLS[cell])
    record: Record = {}
    for number, (title, own) in enumerate(_ATTACKS.items()):
        settings, record[title] = replace(usual, **own), []
        for budget in _BUDGETS:
            out = workshop.folder("baselines", cell) / f"{number}-{budget}"
            audit = audit_text(data, out, replace(settings, budget=budget), model=model)
            [result] = audit.attacks.values()
            counts = ("attacked", "succeeded", "mean_queries", "learning_queries")
            record[title].append({name: getattr(result, name) for name in counts})
            if result.learning_queries:  # The next budget reuses what was learned.
                settings = replace(settings, policy=out)
    return record


def tables(results: Results) -> dict[str, Table]:
    return {"baselines": _table(results)}


def _table(results: Results) -> Table:
    def shown(runs: list[Record]) -> str:
        rates = " / ".join(f"{run['succeeded'] / run['attacked']:.0%}" for run in runs)
        return f"{rates} ({runs[-1]['mean_queries']:.1f})"

    yield ["Fooled with 10 / 100 queries (mean queries)", *results]
    for title in _ATTACKS:
        yield [title, *(shown(cell[title]) for cell in results.values())]
    guided = [cell["`guided`"][0] for cell in results.values()]
    yield ["Texts attacked", *(str(run["attacked"]) for run in guided)]
    yield ["Queries from which `guided` learned", *(f"{r['learning_queries']:,}" for r in guided)]
