"""`python -m benchmarks.text.speed`."""

from pathlib import Path

from benchmarks.text import studies
from benchmarks.text.speed import beside_textattack, scaling, start_up, whole_corpus

studies.run(Path(__file__).parent, beside_textattack, whole_corpus, scaling, start_up)
