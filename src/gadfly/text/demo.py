"""An audit of a linear model on the bundled messages, which are model-written and -labelled."""

from importlib.resources import as_file, files
from pathlib import Path

from gadfly.jobs.progress import Progress, silent
from gadfly.schema.text_results import TextAudit
from gadfly.schema.text_settings import TextSettings
from gadfly.text.audit import audit_text


def run_demo(out: Path, progress: Progress = silent) -> TextAudit:
    with as_file(files("gadfly.text") / "resources" / "messages.csv") as messages:
        return audit_text(messages, out, TextSettings(budget=20), progress)
