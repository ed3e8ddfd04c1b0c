"""Prepare what the report of a text audit shows."""

from collections import Counter
from dataclasses import replace

from gadfly.core.codec import decode
from gadfly.report.charts import Chart, Line, Point, linear_axis, queries_axis, staircase
from gadfly.report.formatting import (
    MISSING,
    Style,
    count,
    counted,
    number,
    percent,
    round_percent,
    short,
)
from gadfly.report.rendering import Context
from gadfly.report.synopsis import Cell, Synopsis, SynopsisTable, audit_synopsis, estimate
from gadfly.text.report.first_screen import text_first_screen
from gadfly.text.report.next_steps import after_text
from gadfly.text.report.runs import TextRun
from gadfly.text.report.successes import as_shown, choose_examples, one_of_each
from gadfly.text.report.words import Words, edited_words
from gadfly.text.results import (
    FAMILIES_FOLDER,
    FOLLOW_UP,
    PRUNED_FOLDER,
    UNJUDGED_FOLDER,
    AttackerResult,
    AttackResult,
    Example,
    FamilyResult,
    LearningPoint,
    TextAudit,
)
from gadfly.text.settings import PARAPHRASE
from gadfly.text.transformations.families import operation_descriptions

_COLOURS = 6
_UNJUDGED_SHOWN, _ALONE_SHOWN = 50, 2000


def text_synopsis(run: TextRun) -> Synopsis:
    summary, blank = run.summary, Cell(MISSING)
    untouched = estimate(summary.clean_accuracy, summary.clean_interval, percent)
    worst = estimate(summary.accuracy_under_attack, summary.under_attack_interval, percent)
    texts, tested = Cell(count(summary.texts)), Cell(count(summary.texts - summary.untested))
    rows = [
        ("Untouched", [texts, untouched, blank, blank]),
        *(
            (
                _title_of(name, each),
                [
                    tested,
                    estimate(each.accuracy_under_attack, each.interval, percent),
                    blank,
                    blank,
                ],
            )
            for name, each in summary.attackers.items()
            if name != "scores" and run.settings.has_limited_attackers
        ),
        ("Worst case", [tested, worst, blank, blank]),
    ]
    for name, attack in summary.attacks.items():
        rows += [_attack_row(name, attack)] if attack.attacked else []
        if name in summary.on_sample:
            rows.append(_attack_row(f"{name}, on the sample below", summary.on_sample[name]))
    rows += [
        (
            f"{name.capitalize()} alone",
            [Cell(count(family.attacked)), blank, *_fooled_cells(family)],
        )
        for name, family in summary.families.items()
        if family.attacked and len(summary.families) > 1
    ]
    header = ["Attack", "Texts", summary.measure.capitalize(), "Fooled", "Queries a text"]
    return audit_synopsis(
        summary,
        subject=f"Text audit · {summary.model}",
        tone="unsure" if summary.inconclusive else "",
        table=SynopsisTable(header, rows if summary.texts else []),
        next_step=after_text(run),
        first_screen=text_first_screen(run),
    )


def _title_of(attacker: str, result: AttackerResult) -> str:
    return f"Against the {attacker} attacker, {counted(result.tries, 'try', 'tries')}"


def _attack_row(name: str, attack: AttackResult) -> tuple[str, list[Cell]]:
    texts = Cell(count(attack.texts))
    if attack.stage == "follow-up":
        title = f"Then {name.removesuffix(FOLLOW_UP)}, on texts that still stood"
        return title, [texts, Cell(MISSING), *_fooled_cells(attack)]
    accuracy = Cell(percent(attack.accuracy_under_attack))
    return f"Under {name}", [texts, accuracy, *_fooled_cells(attack)]


def _fooled_cells(result: AttackResult | FamilyResult) -> list[Cell]:
    rate = estimate(result.success_rate, result.interval, percent)
    return [rate, Cell(number(result.mean_queries))]


def text_page(run: TextRun) -> Context:
    attacks = run.summary.attacks
    looks = {name: f"series-{index % _COLOURS}" for index, name in enumerate(attacks)}
    wins = run.successes()
    alone = [win for win in run.successes_in(FAMILIES_FOLDER) if win.attack in run.summary.families]
    # Judged rewordings are an attack and a family at once.
    alone += [win for win in wins if win.attack == PARAPHRASE in run.summary.families]
    pruned = run.successes_in(PRUNED_FOLDER)
    examples = choose_examples(wins, run, pruned=pruned)
    alone_examples = choose_examples(alone, run, _ALONE_SHOWN, pruned=pruned)
    on_page = examples + alone_examples
    classes, operations = _weakest_classes_first(attacks), _commonest_operations_first(attacks)
    for shown in examples:
        run.require(
            shown.example.attack in attacks and shown.example.label in classes,
            f"summary.json does not count the success on row {shown.example.row} of examples.jsonl",
        )
    fair = {name: attack for name, attack in attacks.items() if attack.stage != "follow-up"}
    alike = fair | run.summary.on_sample
    return {
        "attackers": {_title_of(name, each): each for name, each in run.summary.attackers.items()},
        "attackers_chart": _attackers_chart(run.summary) if run.summary.attackers else None,
        "attacks": attacks,
        "fair": fair,
        "looks": looks,
        "seconds": run.seconds(),
        "success_chart": _success_chart(alike, run.summary.budget, looks) if wins else None,
        "learning_charts": {
            name: _learning_charts(run, name, looks[name])
            for name, attack in attacks.items()
            if attack.learning_curve
        },
        "classes": classes,
        "operations": operations,
        "operation_descriptions": operation_descriptions(),
        "words": _words(run, wins, alone, pruned),
        "pruned": sum(attack.pruned for attack in attacks.values()),
        "tabled": {n: a for n, a in attacks.items() if a.operations},
        "transfer": run.transfers(),
        "successes": len(wins),
        "examples": examples,
        "alone_successes": len(alone),
        "alone_examples": alone_examples,
        "labels": list(dict.fromkeys([*classes, *(win.label for win in alone)])),
        "families": sorted({family for shown in on_page for family in shown.example.families}),
        "shown_operations": sorted({name for shown in on_page for name in shown.operations}),
        "family_examples": one_of_each(alone_examples),
        "unjudged_examples": choose_examples(
            run.successes_in(UNJUDGED_FOLDER), run, _UNJUDGED_SHOWN
        ),
    }


def _words(
    run: TextRun, wins: list[Example], alone: list[Example], pruned: list[Example]
) -> Words | None:
    """Rank the words by the pruned successes, or else by those of the worst attack."""
    needed = [win for win in pruned if win.stage != "family"]
    ranking = needed or [win for win in wins if win.attack == run.summary.worst_attack]
    if not (ranking and run.shows_texts):
        return None
    return edited_words(ranking, as_shown([*wins, *alone], pruned), is_pruned=bool(needed))


def _attackers_chart(summary: TextAudit) -> Chart:
    """Plot the texts that are still caught against the tries, with a line for each attacker."""
    x = replace(queries_axis(max(summary.budget, 1)), title="Tries for each text")
    lines = []
    for index, (name, attacker) in enumerate(summary.attackers.items()):
        (_, untouched), *steps = attacker.accuracy_by_tries
        if name == "blind":
            points: list[Point] = [(attacker.tries, attacker.accuracy_under_attack)]
        else:
            points = staircase(steps, x.ticks[0], attacker.tries, level=untouched)
        lines.append(Line(points, f"series-{index}", name, dotted=name == "blind"))
    title = summary.measure.capitalize()
    y = linear_axis([0, summary.clean_accuracy], title, round_percent)
    return Chart(f"{title} against the tries that each attacker gets", x, y, lines[::-1])


def _success_chart(attacks: dict[str, AttackResult], budget: int, looks: dict[str, str]) -> Chart:
    x = queries_axis(budget)
    rates = [0, *(attack.success_rate for attack in attacks.values())]
    lines = [
        Line(staircase(attack.success_by_queries, x.ticks[0], budget), looks[name], name)
        for name, attack in attacks.items()
    ]
    y = linear_axis(rates, "Texts fooled", round_percent)
    return Chart("Each attack's success rate against the queries allowed", x, y, lines)


def _learning_charts(run: TextRun, attack: str, look: str) -> list[Chart]:
    source = f"A learning curve in {run.folder / 'summary.json'}"
    curve = decode(list[LearningPoint], run.summary.attacks[attack].learning_curve, source)
    queries = [point.queries for point in curve]
    x = linear_axis([0, *queries], "Learning queries", whole=True)

    def chart(values: list[float], title: str, style: Style) -> Chart:
        y = linear_axis([0, *values], title, style)
        line = Line(list(zip(queries, values, strict=True)), look, dotted=True)
        return Chart(f"{title} while {attack} learns", x, y, [line])

    return [
        chart([point.success_rate for point in curve], "Practice texts fooled", round_percent),
        chart([point.reward for point in curve], "Reward", short),
    ]


def _weakest_classes_first(attacks: dict[str, AttackResult]) -> list[str]:
    worst: dict[str, float] = {}
    for attack in attacks.values():
        for label, tally in attack.classes.items():
            worst[label] = max(worst.get(label, 0), tally.success_rate)
    return sorted(worst, key=lambda label: -worst[label])


def _commonest_operations_first(attacks: dict[str, AttackResult]) -> list[str]:
    edits: Counter[str] = Counter()
    for attack in attacks.values():
        edits.update(attack.operations)
    return [name for name, _ in edits.most_common()]
