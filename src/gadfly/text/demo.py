"""A linear model that catches complaints among the bundled messages: audit it, then harden it.

The messages are model-written and model-labelled.
"""

from importlib.resources import as_file, files
from pathlib import Path

from gadfly.io.run_folder import started_run
from gadfly.jobs.progress import Progress, silent
from gadfly.schema.text_results import Hardening, TextAudit
from gadfly.schema.text_settings import HardenSettings, TextSettings
from gadfly.text.audit import audit_text
from gadfly.text.harden import harden_text

_MESSAGES = files("gadfly.text") / "resources" / "messages.csv"
_HARMFUL = "complaint"


def run_demo(out: Path, progress: Progress = silent) -> TextAudit:
    # The first release's demo attacked both classes, and its folder still resumes.
    stored = started_run(out)
    harmful = stored.settings.get("harmful") if stored else _HARMFUL
    with as_file(_MESSAGES) as messages:
        return audit_text(messages, out, TextSettings(budget=20, harmful=harmful), progress)


def harden_demo(out: Path, progress: Progress = silent) -> Hardening:
    settings = HardenSettings(
        harmful=_HARMFUL,
        attack=("reinforcebug",),
        budget=10,
        max_texts=50,
        family_texts=0,
        rounds=1,
        round_texts=50,
    )
    with as_file(_MESSAGES) as messages:
        return harden_text(messages, out, settings, progress)
