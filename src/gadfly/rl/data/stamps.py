"""The notes in which gadfly's commands say how they made a file."""

import json
from typing import Any

from gadfly.rl.data.formats.base import Notes

POISON_STAMP = "gadfly_poison"
REPAIR_STAMP = "gadfly_repair"
COLLECT_STAMP = "gadfly_collect"
_FORMAT = 1

Stamp = dict[str, Any]


def stamp_note(name: str, stamp: Stamp) -> Notes:
    return {name: json.dumps({"format": _FORMAT, **stamp}, allow_nan=False)}


def stamp_in(notes: Notes, name: str) -> Stamp | None:
    return dict(json.loads(notes[name])) if name in notes else None
