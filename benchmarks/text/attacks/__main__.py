"""`python -m benchmarks.text.attacks`."""

from pathlib import Path

from benchmarks.text import studies
from benchmarks.text.attacks import (
    attackers,
    baselines,
    families,
    labels,
    languages,
    padding,
    ranking,
    small_cap,
)

studies.run(
    Path(__file__).parent,
    *(families, languages, attackers, baselines, padding, small_cap, ranking),
    labels,  # It comes last, because it samples the others' runs and then waits for a reader.
)
