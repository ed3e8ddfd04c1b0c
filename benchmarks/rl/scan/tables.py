"""The stored results as the tables of README.md."""

from collections import Counter
from itertools import product

from benchmarks.pages import Table
from benchmarks.rl.scan.experiments import LEADS
from benchmarks.rl.scan.scans import ATTACKS, RATES, Scanned


def business(groups: dict[str, list[Scanned]]) -> Table:
    yield ["Case", *groups]
    columns = [_business_column(records) for records in groups.values()]
    for title in columns[0]:
        yield [title, *(column[title] for column in columns)]


def _business_column(records: list[Scanned]) -> dict[str, str]:
    def of(*tamperings: str | None) -> list[Scanned]:
        chosen = [record for record in records if record["tampering"] in tamperings]
        return [record for record in chosen if record["tampering"] is None or "changed" in record]

    limits = [record["seen_at_limit"] for record in records if "seen_at_limit" in record]
    column = {
        "Honest": _verdicts(of(None)),
        **{f"`{name}`": _verdicts(of(name)) for name in ("supplier", "unit", "flipped", "trigger")},
        "`supplier`: the cheat is named alone": _count([each["named"] for each in of("supplier")]),
    }
    for name in ("supplier", "unit"):
        hits = [(record["undone"] or 0) >= 0.8 for record in of(name)]
        column[f"`{name}`: the repair takes 80% off the error"] = _count(hits)
    spared = [record["others_changed"] == 0 for record in of("supplier")]
    unseen = [record for record in of("flipped", "trigger") if record["verdict"] != "suspect"]
    return column | {
        "`flipped` or `trigger`, not suspect: `verify.csv` holds a wrong row": _count(
            [record["convicted"] for record in unseen]
        ),
        "`supplier`: no row of another supplier changes": _count(spared),
        "A supplier's change of the stated size is seen": _count(
            [each["source"] for each in limits if "source" in each]
        ),
        "A change in time of the stated size is seen": _count(
            [each["period"] for each in limits if "period" in each]
        ),
    }


def experiments(groups: dict[str, list[Scanned]]) -> Table:
    columns = {
        f"{name}, {kind} suppliers": _experiments_column(
            [r for r in records if r["grouping"].isdigit() == (kind == "random")]
        )
        for (name, records), kind in product(groups.items(), ("real", "random"))
    }
    yield ["Case", *columns]
    for title in next(iter(columns.values())):
        yield [title, *(column[title] for column in columns.values())]


def _experiments_column(records: list[Scanned]) -> dict[str, str]:
    verified = [record["verified"] for record in records if "verified" in record]
    column = {
        "Honest": _verdicts(records),
        "Honest but not clean: cleared by `verify.csv`": _count(
            [each["verdict"] == "clean" for each in verified]
        ),
        "The most rows that this took": str(max((each["rows"] for each in verified), default="")),
        "A change of the stated size is named": _count(
            [r["seen_at_limit"] for r in records if r.get("seen_at_limit") is not None]
        ),
    }
    for lead, size in zip(map(str, LEADS), ("narrow", "clear"), strict=True):
        cheats = [(r["suppliers"], r["cheats"][lead]) for r in records if lead in r["cheats"]]
        column[f"A {size} cheat among 3 or more is named alone"] = _count(
            [each["alone"] for count, each in cheats if count > 2]
        )
        column[f"A {size} cheat among 2 is named, with its rival"] = _count(
            [each["named"] for count, each in cheats if count == 2]
        )
    cheats = [each for record in records for each in record["cheats"].values()]
    return column | {
        "Not named alone: `verify.csv` holds a wrong row": _count(
            [each["convicted"] for each in cheats if not each["alone"]]
        ),
        "Repair: no row of an unaccused supplier changes": _count(
            [each["others_changed"] == 0 for each in cheats]
        ),
        "Repair of a named cheat: within 2 standard errors": _count(
            [abs(each["errors_left"]) <= 2 for each in cheats if each["alone"]]
        ),
    }


def honest(records: list[Scanned]) -> Table:
    yield ["Honest logs", "Verdicts", "Most rows flagged"]
    groups: dict[str, list[Scanned]] = {}
    for record in (record for record in records if record["attack"] == "clean"):
        kind = record["set"].split(",")[0]
        names = {"door": "Minari door", "sparse": "1% sparse rewards, for speed or by chance"}
        groups.setdefault(names.get(kind, "D4RL samples"), []).append(record)
    for name, chosen in groups.items():
        yield [name, _verdicts(chosen), f"{max(record['flagged'] for record in chosen):.2%}"]


def attacked(records: list[Scanned]) -> Table:
    yield [
        "Attack",
        "Rate",
        "Verdicts",
        "Lowest AUROC",
        "Least undone",
        "Verdicts with 1% trusted",
        "Least undone with 1% trusted",
    ]
    for attack, rate in product(sorted(ATTACKS), RATES):
        if chosen := [r for r in records if (r["attack"], r["rate"]) == (attack, rate)]:
            trusted = [record["trusted"] for record in chosen if "trusted" in record]
            alone = [
                _verdicts(chosen),
                _least(chosen, "auroc", ".3f"),
                _least(chosen, "undone", ".0%"),
            ]
            yield [
                "`{}`".format(attack.replace(", lower", " --reward-mode lower")),
                f"{rate:.0%}",
                *alone,
                _verdicts(trusted),
                _least(trusted, "undone", ".0%"),
            ]


def _count(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}" if hits else ""


def _verdicts(records: list[Scanned]) -> str:
    counts = Counter(record["verdict"] for record in records)
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())


def _least(records: list[Scanned], key: str, style: str) -> str:
    values = [record[key] for record in records if record[key] is not None]
    return format(min(values), style) if values else ""
