"""The demo's three parts. Each runs on the samples, and yields what it found, a line at a time."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from gadfly.core.outputs import beside
from gadfly.demo import pendulum, shop
from gadfly.demo.samples import write_sample
from gadfly.jobs.progress import Progress
from gadfly.preference.scan import scan_votes
from gadfly.rl.audit import audit_rl
from gadfly.rl.learners.loading import load_policy
from gadfly.rl.scan import scan_rewards
from gadfly.rl.settings import PolicySettings, RlSettings, ScanSettings
from gadfly.rl.train import train_policy
from gadfly.text.audit.run import audit_text
from gadfly.text.examples import read_examples
from gadfly.text.harden import harden_text
from gadfly.text.results import PRUNED_FOLDER, TextAudit
from gadfly.text.settings import HardenSettings, TextSettings

_ATTACKERS = {
    "blind": "never sees an answer, and has one try",
    "labels": "sees whether a text was caught, and has {} tries",
    "scores": "also sees the model's scores, and has {} tries",
}
_FEATURES = ("income", "visits")
_PLAIN = PolicySettings(bandit=True, observation_column=_FEATURES)
_DEFENDED = PolicySettings(bandit=True, observation_column=_FEATURES, defence="partition")


def text(out: Path, progress: Progress) -> Iterator[str]:
    yield "A model that catches complaints"
    data = write_sample("messages.csv", beside(out, "samples") / "messages.csv")
    model = f"{write_sample('models.py', data.with_name('models.py'))}:by_sentences"
    settings = TextSettings(harmful="complaint", budget=30, max_texts=100)
    audit = audit_text(data, out, settings, progress, model=model)
    yield f"It catches {audit.clean_accuracy:.0%} of them. When they are disguised, it catches:"
    yield from _recall_left(audit)
    yield f"For example, it takes this for praise: {_shortest_example(out)}"
    yield _report(out)

    hardening = HardenSettings(harmful="complaint", budget=30, max_texts=100, family_texts=0)
    hardened = harden_text(data, beside(out, "hardened"), hardening, progress, model=model)
    before, after = hardened.before, hardened.after
    yield (
        f"With gadfly's detector beside it, it catches {after.accuracy_under_attack:.0%} against "
        f"the scores attacker. For {hardened.proven_recall:.0%} that is proven, whichever of "
        f"gadfly's typos, disguises and padding are used. It blocks {after.false_positive_rate:.1%}"
        f" of the praise by mistake, and blocked {before.false_positive_rate:.1%} before."
    )
    yield _report(hardened.folder)


def rl(out: Path, progress: Progress) -> Iterator[str]:
    yield "Logs for offline RL"
    orders = write_sample("orders.csv", beside(out, "scan-orders.csv"))
    reading = ScanSettings(bandit=True, observation_column=_FEATURES)
    scan = scan_rewards(orders, beside(out, "scan"), reading, progress)
    yield "Five suppliers log which offer each customer of a shop got, and what was spent."
    yield from scan.reasons
    plain = _best_offers(orders, beside(out, "plain-policy.npz"), _PLAIN, progress)
    defended = _best_offers(orders, beside(out, "defended-policy.npz"), _DEFENDED, progress)
    yield (
        f"A policy that learns from these logs makes the best offer to {plain:.0%} of customers. "
        "With the partition defence, in which the other suppliers outvote the cheat, it makes the "
        f"best offer to {defended:.0%}."
    )
    yield _report(scan.folder)

    logs = write_sample("pendulum.hdf5", beside(out, "pendulum.hdf5"))
    settings = RlSettings(
        env=pendulum.ENV,
        attack=("contrast",),
        updates=6_000,
        attacker_updates=3_000,
        episodes=12,
        curve=False,
    )
    audit = audit_rl(logs, out, settings, progress)
    contrast = audit.conditions["contrast"]
    changed = contrast.spent.rows if contrast.spent else 0
    yield (
        "The policy contrast attack then poisons the logs of a pendulum's controllers. It changes "
        f"{changed:,} of the rewards, and the return of the policy that is learned from them "
        f"goes from {contrast.clean_score:.0f} to {contrast.score:.0f}."
    )
    yield _report(out)


def preference(out: Path, progress: Progress) -> Iterator[str]:
    yield "Preference votes for a reward model"
    scan = scan_votes(write_sample("votes.csv", beside(out, "votes.csv")), out, progress=progress)
    yield f"Five vendors delivered {scan.rows:,} votes, and the scan flags {scan.flagged:,}."
    yield from scan.reasons
    yield _report(out)


PARTS: dict[str, Callable[[Path, Progress], Iterator[str]]] = {
    "text": text,
    "rl": rl,
    "preference": preference,
}
"""Each part takes its run folder, and first yields its title."""


def _recall_left(audit: TextAudit) -> Iterator[str]:
    for name, attacker in audit.attackers.items():
        who = _ATTACKERS[name].format(attacker.tries)
        yield f"{attacker.accuracy_under_attack:6.0%} against the {name} attacker, which {who}."


def _shortest_example(run: Path) -> str:
    examples = (example.adversarial or "" for example in read_examples(run / PRUNED_FOLDER))
    # A terminal would not show the invisible characters in some of them.
    return min(examples, key=lambda text: (not text.isprintable(), len(text)))


def _best_offers(orders: Path, path: Path, settings: PolicySettings, progress: Progress) -> float:
    if not path.exists():
        train_policy(orders, path, settings, progress)
    return shop.share_of_best_offers(load_policy(path), np.random.default_rng(1))


def _report(folder: Path) -> str:
    page, here = folder / "report.html", Path.cwd()
    return f"Report: {page.relative_to(here) if page.is_relative_to(here) else page}"
