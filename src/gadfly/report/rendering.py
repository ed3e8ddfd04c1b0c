"""Fill the HTML templates. Whatever is not marked as markup is escaped."""

import json
from base64 import b64encode
from functools import cache, partial
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gadfly.io.files import replacing
from gadfly.report import formatting
from gadfly.report.highlighting import spelled_out, visible
from gadfly.report.synopsis import Synopsis

Context = dict[str, object]


def render(template: str, context: Context) -> str:
    return _environment().get_template(f"{template}.html").render(context)


def as_fragment(synopsis: Synopsis) -> str:
    """For a notebook's cell: it has no script and no style sheet."""
    return render("notebook", {"synopsis": synopsis})


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        # A lone surrogate in a label or a path has no UTF-8 form.
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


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
    environment.filters.update(
        visible=visible,
        spelled_out=spelled_out,
        as_json=partial(json.dumps, ensure_ascii=False),
        exact=json.dumps,  # As escaped ASCII, which HTML's parser cannot alter.
    )
    environment.globals.update(
        fmt=formatting,
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return environment
