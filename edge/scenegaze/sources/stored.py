"""What all stored footage shares: it is read once, from start to end, and loses no frame."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

from scenegaze.sources.source import Frame, Take

Lazy = tuple[int, float, Take]  # a frame's number, its `t`, and the call that makes its picture


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In counting order, so that 9.jpg comes before 10.jpg, and without hidden files."""

    def counted(path: Path) -> list[int | str]:
        return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"(\d+)", path.name.lower()))]

    files = (p for p in folder.iterdir() if p.suffix.lower() in suffixes and p.name[0] != ".")
    return sorted(files, key=counted)


class StoredSource:
    """A `Source` whose `t` counts from its first frame.

    frame_number: of the frame last read, from 0. `skip_to` counts the frames that it passes, but
    cannot know which of them are damaged.
    """

    live, problem, reconnects = False, "", 0
    fps: float
    frames: int
    duration_s: float
    _unread: Iterator[Lazy]  # it may leave out any frame before `_from_t`

    def __init__(self, path: Path) -> None:
        self.path, self.name, self.origin = path, str(path), time.monotonic()
        self.frame_number, self.dropped, self.decode_s = -1, 0, 0.0
        self._t = self._from_t = 0.0

    @property
    def began_unix(self) -> float:
        return self.path.stat().st_mtime - self.duration_s

    def skip_to(self, t: float) -> None:
        """Passes over the frames before `t`, as cheaply as it can. It never goes back."""
        self._from_t = max(self._from_t, t)

    def lazily(self) -> Iterator[tuple[float, Take]]:
        """Each frame's `t`, and a call that makes its picture and is good until the next frame."""
        while take := self._advance():
            yield self._t, take

    def _advance(self) -> Take | None:
        for frame in self._unread:
            self.frame_number, self._t, take = frame
            if self._t >= self._from_t:
                return take
        return None

    def now(self) -> float:
        return self._t

    def read(self, wait_s: float = 0) -> Frame | None:
        started = time.perf_counter()
        take = self._advance()
        frame = (self._t, take()) if take else None
        self.decode_s += time.perf_counter() - started
        return frame

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.read, None)

    def close(self) -> None:
        self._unread = iter(())
