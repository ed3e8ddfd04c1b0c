"""Checks on an output path, made before the work that fills it."""

import os
from pathlib import Path

from gadfly.errors import InputError


def require_free(out: Path) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out the name of a file.")
    if out.exists() and out.stat().st_size:
        raise InputError(f"{out} already exists. Delete it, or choose another --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(out.parent, os.W_OK):
        raise InputError(f"Cannot write in {out.parent}. Choose another --out.")
