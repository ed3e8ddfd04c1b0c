"""How long work says where it is, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[int], None]
Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""Used as `with progress("Attacking", total) as advance: ... advance(1)`. Tasks may nest."""


@contextmanager
def silent(description: str, total: int) -> Iterator[Advance]:
    yield lambda steps: None
