"""`python -m benchmarks.text.defences`."""

from pathlib import Path

from benchmarks.text import studies
from benchmarks.text.defences import guard, guard_languages, guarded, hardening

studies.run(Path(__file__).parent, hardening, guarded, guard, guard_languages)
