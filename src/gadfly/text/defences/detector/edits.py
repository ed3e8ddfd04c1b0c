"""List every way in which gadfly's attacks can respell a word, for the detector and its proof."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from gadfly.text.constraints.limits import PROFILES, Constraints
from gadfly.text.transformations.families import built_in
from gadfly.text.transformations.operations import Operation, textbugger_bugs

RESPELLING_FAMILIES = ("typo", "obfuscation", "unicode")


class Respellings:
    """The edits that keep a word readable, by the rule of the default limits for one word.

    No limit on a whole text applies, such as on the share of words that are edited.
    """

    def __init__(self, constraints: Constraints, operations: Iterable[Operation]) -> None:
        self._constraints = replace(constraints, limits=PROFILES["default"])
        self.operations = tuple(operations)

    def for_text(self, text: str) -> Constraints:
        return self._constraints.for_text(text)

    def of(self, written: str, constraints: Constraints) -> list[str]:
        """Return the respellings of a word, or of two words with a space between them."""
        made = (
            new
            for operation in self.operations
            if operation.is_of_pairs == (" " in written)
            for new in operation.offers(written, constraints.language)
            if constraints.allows(written, new, operation.kind)
        )
        return list(dict.fromkeys(made))


def respelling_operations(constraints: Constraints) -> Sequence[Operation]:
    """Return the built-in operations that respell words, with those of TextBugger."""
    operations = (*built_in(constraints.lexicon), *textbugger_bugs(constraints.lexicon))
    return [operation for operation in operations if operation.family in RESPELLING_FAMILIES]
