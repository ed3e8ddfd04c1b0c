"""How long work reports its progress, without knowing what displays it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Advance = Callable[[int], None]
"""A function that is told how many more steps of a task are done."""
Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""Used as `with progress("Attacking", total) as advance: ... advance(1)`. Tasks may nest."""


def unreported(steps: int) -> None:
    """Ignore the steps. This is the `Advance` of work that no one watches."""


@contextmanager
def silent(description: str, total: int) -> Iterator[Advance]:
    """Show nothing. This is the default `Progress`."""
    yield unreported


def tracked(progress: Progress, description: str, items: Sequence[Item]) -> Iterator[Item]:
    """Yield the items, and count each as a step of a task once the caller is done with it."""
    with progress(description, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
