"""What the report of a text audit shows."""

from collections import Counter

from gadfly.io.files import require_format
from gadfly.report.charts import Chart, Line, linear_axis, queries_axis, staircase
from gadfly.report.evidence import Record, Run
from gadfly.report.examples import choose_examples, read_successes
from gadfly.report.figures import MISSING, Style, counted, number, percent, round_percent, short
from gadfly.report.next_steps import after_text
from gadfly.report.synopsis import Cell, Synopsis, Table, audit_synopsis, estimate
from gadfly.report.words import word_clouds, word_table

_TRANSFER_FORMAT = 1
_COLOURS = 6


def text_synopsis(run: Run) -> Synopsis:
    summary, blank = run.summary, Cell(MISSING)
    untouched = estimate(summary["clean_accuracy"], summary["clean_interval"], percent)
    worst = estimate(summary["accuracy_under_attack"], summary["under_attack_interval"], percent)
    rows = [("Untouched", [untouched, blank, blank]), ("Worst case", [worst, blank, blank])]
    rows += [
        (f"Under {name}", _attack_cells(attack))
        for name, attack in summary["attacks"].items()
        if attack["attacked"]
    ]
    header = [f"Of {counted(summary['texts'], 'text')}", "Accuracy", "Fooled", "Queries a text"]
    return audit_synopsis(
        summary,
        subject=f"Text audit · {summary['model']}",
        tone="unsure" if summary["inconclusive"] else "",
        table=Table(header, rows if summary["texts"] else []),
        next_step=after_text(run),
    )


def _attack_cells(attack: Record) -> list[Cell]:
    return [
        Cell(percent(attack["accuracy_under_attack"])),
        estimate(attack["success_rate"], attack["interval"], percent),
        Cell(number(attack["mean_queries"])),
    ]


def text_page(run: Run) -> Record:
    attacks, worst = run.summary["attacks"], run.summary["worst_attack"]
    looks = {name: f"series-{index % _COLOURS}" for index, name in enumerate(attacks)}
    wins = read_successes(run)
    return {
        "attacks": attacks,
        "looks": looks,
        "seconds": run.optional("seconds.json") or {},
        "success_chart": _success_chart(attacks, run.summary["budget"], looks) if wins else None,
        "learning_charts": {
            name: _learning_charts(name, attack["learning_curve"], looks[name])
            for name, attack in attacks.items()
            if attack["learning_curve"]
        },
        "classes": _weakest_classes_first(attacks),
        "operations": _commonest_operations_first(attacks),
        "clouds": word_clouds(wins, worst),
        "words": word_table(wins, worst),
        "transfer": _transfer(run),
        "successes": len(wins),
        "examples": choose_examples(wins, worst),
    }


def _success_chart(attacks: Record, budget: int, looks: dict[str, str]) -> Chart:
    x = queries_axis(budget)
    rates = [0, *(attack["success_rate"] for attack in attacks.values())]
    lines = [
        Line(staircase(attack["success_by_queries"], x.ticks[0], budget), looks[name], name)
        for name, attack in attacks.items()
    ]
    y = linear_axis(rates, "Texts fooled", round_percent)
    return Chart("Each attack's success rate against the queries allowed", x, y, lines)


def _learning_charts(attack: str, curve: list[Record], look: str) -> list[Chart]:
    queries = [point["queries"] for point in curve]
    x = linear_axis([0, *queries], "Learning queries", whole=True)

    def chart(field: str, title: str, style: Style) -> Chart:
        values = [point[field] for point in curve]
        y = linear_axis([0, *values], title, style)
        line = Line(list(zip(queries, values, strict=True)), look, dotted=True)
        return Chart(f"{title} while {attack} learns", x, y, [line])

    return [
        chart("success_rate", "Practice texts fooled", round_percent),
        chart("reward", "Reward", short),
    ]


def _weakest_classes_first(attacks: Record) -> list[str]:
    worst: dict[str, float] = {}
    for attack in attacks.values():
        for label, tally in attack["classes"].items():
            worst[label] = max(worst.get(label, 0), tally["success_rate"])
    return sorted(worst, key=lambda label: -worst[label])


def _commonest_operations_first(attacks: Record) -> list[str]:
    edits: Counter[str] = Counter()
    for attack in attacks.values():
        edits.update(attack["operations"])
    return [name for name, _ in edits.most_common()]


def _transfer(run: Run) -> Record:
    if (stored := run.optional("transfer.json")) is None:
        return {}
    require_format(stored, _TRANSFER_FORMAT, run.folder / "transfer.json")
    return stored["models"]
