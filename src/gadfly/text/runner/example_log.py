"""The examples of one folder while an audit writes them, with the time that each attack took."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from gadfly.core.files import JsonLines, read_json, write_json
from gadfly.text.examples import EXAMPLES_FILE, read_examples, record_of
from gadfly.text.results import Example

_SECONDS_FILE = "seconds.json"


class ExampleLog:
    """A file of examples that grows as they arrive, so that a resumed run can skip them."""

    def __init__(self, folder: Path, *, resumes: bool = True) -> None:
        folder.mkdir(exist_ok=True)
        self._lines, self._seconds_path = JsonLines(folder / EXAMPLES_FILE), folder / _SECONDS_FILE
        if not resumes:
            self._lines.path.unlink(missing_ok=True)
        searched = (example for example in read_examples(folder) if not example.copied_from)
        self.done = {(example.attack, example.row): example for example in searched}
        known = read_json(self._seconds_path) if self._seconds_path.exists() else {}
        self.seconds = defaultdict[str, float](float, known)

    def add(self, examples: Iterable[Example]) -> None:
        new = {(example.attack, example.row): example for example in examples}
        self._lines.extend(map(record_of, new.values()))
        self.done |= new

    def add_seconds(self, attack: str, seconds: float) -> None:
        self.seconds[attack] += seconds
        write_json(self._seconds_path, self.seconds)

    def rewrite(self, examples: Sequence[Example]) -> None:
        """Replace the file with these, whose order does not depend on how the workers raced."""
        self._lines.rewrite(map(record_of, examples))
