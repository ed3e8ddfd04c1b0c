"""A run folder as one HTML file."""

import json
import re
from base64 import b64encode
from functools import cache, partial
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, UndefinedError
from markupsafe import Markup

from gadfly.errors import InputError, describe
from gadfly.report import figures
from gadfly.report.characters import visible
from gadfly.report.evidence import Run
from gadfly.report.rl_page import rl_page
from gadfly.report.scan_page import scan_page
from gadfly.report.text_page import text_page
from gadfly.runs.files import replacing

_PAGES = {"text": text_page, "rl": rl_page, "scan": scan_page}
_SIGNS_OF_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, UndefinedError)


def write_report(folder: str | Path) -> Path:
    """Write a finished audit's `report.html` from its folder alone, and return its path."""
    run = Run.read(Path(folder))
    page, path = _render(run), run.folder / "report.html"
    with replacing(path) as scratch:
        # A lone surrogate in a label or a path has no UTF-8 form.
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace", newline="\n")
    return path


def _render(run: Run) -> str:
    kind = run.setup.get("kind")
    if not isinstance(kind, str) or kind not in _PAGES:
        raise InputError(
            f"{run.folder} holds a run of kind {kind!r}, which has no report. "
            "Give the --out of an audit or a scan."
        )
    template = _environment().get_template(f"{kind}.html")
    try:
        headline, detail = _split_verdict(run.summary["verdict"])
        page = {"headline": headline, "detail": detail} | _PAGES[kind](run)
        return template.render(page, setup=run.setup, summary=run.summary)
    except _SIGNS_OF_DAMAGE as error:
        raise run.damaged(f"a field is missing or wrong ({describe(error)})") from error


def _split_verdict(verdict: str) -> tuple[str, str]:
    headline, *rest = re.split(r"[.:] ", verdict, maxsplit=1)
    detail = "".join(rest)
    return headline.removesuffix("."), detail[:1].upper() + detail[1:]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gadfly.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = (
        files("gadfly.report").joinpath("templates", name).read_text(encoding="utf-8")
        for name in ("report.css", "report.js")
    )
    environment.filters.update(visible=visible, as_json=partial(json.dumps, ensure_ascii=False))
    environment.globals.update(
        fig=figures,
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return environment
