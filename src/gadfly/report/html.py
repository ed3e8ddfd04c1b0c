"""A run folder as one HTML file."""

from pathlib import Path


def write_report(folder: str | Path) -> Path:
    return Path(folder) / "report.html"
