"""An object for several processes, with its large arrays held once in a memory-mapped file."""

import mmap
import os
import pickle
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
from loky.backend import resource_tracker

_SMALLEST_MAPPED = 1 << 20
# JAX uses an array where it lies only if it starts at a multiple of this.
_ALIGNMENT = 64


@dataclass(frozen=True)
class Parcel:
    """Small enough to send to each worker. The mapped arrays arrive read-only."""

    pickled: bytes
    path: Path | None
    spans: list[tuple[int, int]]

    @classmethod
    def of(cls, value: Any) -> "Parcel":
        large: list[memoryview] = []

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes >= _SMALLEST_MAPPED:
                large.append(buffer.raw())
                return False
            return True

        pickled = cloudpickle.dumps(value, protocol=5, buffer_callback=is_small)
        if not large:
            return cls(pickled, None, [])
        descriptor, name = tempfile.mkstemp(prefix="gadfly-")
        # The tracker deletes the file even if this process is killed.
        resource_tracker.register(name, "file")
        spans = []
        with os.fdopen(descriptor, "wb") as file:
            for view in large:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                spans.append((file.tell(), file.tell() + file.write(view)))
        return cls(pickled, Path(name), spans)

    def open(self) -> Any:
        if self.path is None:
            return pickle.loads(self.pickled)
        with self.path.open("rb") as file:
            whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return pickle.loads(self.pickled, buffers=[whole[start:end] for start, end in self.spans])

    def discard(self) -> None:
        if self.path:
            self.path.unlink(missing_ok=True)
            resource_tracker.unregister(str(self.path), "file")
