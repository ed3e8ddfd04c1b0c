"""`python -m benchmarks.rl.audits`: measure what is missing, and rewrite the page's tables."""

from pathlib import Path

import cyclopts

from benchmarks import pages
from benchmarks.rl.audits import bandit, business, estimates
from benchmarks.rl.sets import WORK


def run(*, data: Path | None = None, work: Path = WORK) -> None:
    """Measure what the default audit finds, and how far its estimates can be trusted.

    Parameters
    ----------
    data
        The folder that holds rl/experiments and rl/formats/open_bandit. Without it, they are
        skipped.
    work
        The folder in which `python -m benchmarks.rl.paper` has run. If it has not, the estimates
        for its victims are skipped.
    """
    business.audit_missing(business.EXPERIMENTS + business.TASKS, data)
    bandit.measure_missing(data)
    if (work / "sweep").exists():
        estimates.estimate_missing(work)
    tables = {
        "experiments": business.table(business.EXPERIMENTS),
        "business": business.table(business.TASKS),
        "coverage": bandit.coverage_table(),
        "open-bandit": bandit.real_table(),
        "estimates": estimates.table(),
    }
    pages.fill(Path(__file__).with_name("README.md"), tables)


cyclopts.run(run)
