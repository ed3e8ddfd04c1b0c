"""The first screen of a reward audit's report."""

from gadfly.report.first_screen import INCONCLUSIVE, FirstScreen
from gadfly.report.formatting import listed, number, round_percent, the_attacks
from gadfly.rl.report.runs import RlRun
from gadfly.rl.report.sources import worst_supplier

_RL_DECISIONS = {
    "holds": "Yes, against the attacks tried and within this budget.",
    "inconclusive": INCONCLUSIVE,
}


def rl_first_screen(run: RlRun) -> FirstScreen:
    audit = run.summary
    worst, rate = audit.conditions[audit.worst_attack], round_percent(audit.budget.rate)
    if audit.passed is not None and not audit.inconclusive:
        decision = "Yes, by your gate." if audit.passed else "No: it misses --fail-under."
    elif audit.finding == "fragile":
        smallest = audit.smallest_break or audit.breaking_point.point
        enough = (smallest and smallest.spent) or worst.spent
        decision = f"No, if anyone can change {enough.in_words(audit.rows)}."
    else:
        decision = _RL_DECISIONS[audit.finding]
    attacks = [name for name, result in audit.conditions.items() if result.role == "attack"]
    missing = [*audit.not_tried, *(f"{name} (does not apply)" for name in audit.not_applicable)]
    missing += ["a simulator"] if audit.estimated else []
    cost = (
        f"the {audit.worst_attack} attack, which changes {worst.spent.in_words(audit.rows)}, and "
        f"lowers the {audit.score_unit} by {number(worst.harm)}."
    )
    return FirstScreen(
        decision,
        cost if worst.harm > 0 else "",
        f"{the_attacks(attacks)}, against {listed(list(audit.learners))}. An attack could change "
        f"the rewards by as much in total as inverting {rate} of them would.",
        "; ".join([*missing, "larger budgets; changes to states or actions."]),
        more=(("Which supplier?", worst_supplier(audit)),),
    )
