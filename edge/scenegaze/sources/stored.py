"""What all stored footage shares: it is read once, from start to end, and loses no frame."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from scenegaze.sources.source import Frame, Take


class StoredSource(ABC):
    """A `Source` whose `t` counts from its first frame."""

    live, problem, reconnects = False, "", 0

    def __init__(self, path: Path, fps: float, frames: int, duration_s: float) -> None:
        self.path, self.name = path, str(path)
        self.fps, self.frames, self.duration_s = fps, frames, duration_s
        self.origin, self.began_unix = time.monotonic(), path.stat().st_mtime - duration_s
        self.dropped, self.decode_s = 0, 0.0
        self._t, self._from_t = 0.0, -math.inf

    @abstractmethod
    def _read_all(self) -> Iterator[tuple[float, Take]]:
        """It may leave out any frame before `_from_t`."""

    @abstractmethod
    def close(self) -> None: ...

    @cached_property
    def _unread(self) -> Iterator[tuple[float, Take]]:
        return self._read_all()

    def skip_to(self, t: float) -> None:
        """Passes over the frames before `t`, as cheaply as it can. It never goes back."""
        self._from_t = t

    def lazily(self) -> Iterator[tuple[float, Take]]:
        """Each frame's `t`, and a call that makes its picture and is good until the next frame."""
        for t, take in self._unread:
            if t >= self._from_t:
                self._t = t
                yield t, take

    def now(self) -> float:
        return self._t

    def read(self, wait_s: float = 0) -> Frame | None:
        started = time.perf_counter()
        frame = next(((t, take()) for t, take in self.lazily()), None)
        self.decode_s += time.perf_counter() - started
        return frame

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.read, None)
