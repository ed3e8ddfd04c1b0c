"""One thread for gadfly's own linear algebra, and as many as before for the model's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from threadpoolctl import ThreadpoolController

from gadfly.text.targets.target import Target


@contextmanager
def threads_only_for(target: Target) -> Iterator[Target]:
    """A search's matrices are too small to share out, and idle threads spin on a worker's core."""
    libraries = ThreadpoolController().select(user_api="blas")
    usual = {library["prefix"]: library["num_threads"] for library in libraries.info()}

    def predict(texts: list[str]) -> Any:
        with libraries.limit(limits=usual):
            return target.predict(texts)

    with libraries.limit(limits=1):
        yield replace(target, predict=predict)
