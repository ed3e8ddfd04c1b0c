"""Fill the HTML templates. Whatever is not marked as markup is escaped."""

import json
from base64 import b64encode
from functools import cache, partial
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gadfly.report import figures
from gadfly.report.characters import spelled_out, visible
from gadfly.report.differences import tone_of
from gadfly.report.evidence import Record


def render(template: str, context: Record) -> str:
    return _environment().get_template(f"{template}.html").render(context)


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
        visible=visible, spelled_out=spelled_out, as_json=partial(json.dumps, ensure_ascii=False)
    )
    environment.globals.update(
        fig=figures,
        tone_of=tone_of,
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return environment
