"""What a file, a folder and a camera all offer."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

# Seconds, and a C-contiguous BGR picture. A later frame may be written over it: copy any you keep.
Frame = tuple[float, np.ndarray]
# Makes a frame's picture, so that a frame which is passed over costs less.
Take = Callable[[], np.ndarray]


class Source(Protocol):
    live: bool  # a camera, which never ends and drops the frames that are not read in time
    name: str  # without any password
    frames: int  # about how many there are, or 0 if that is not known
    duration_s: float  # likewise
    origin: float  # `time.monotonic()` when it was opened; a camera's `t` counts from there
    problem: str  # why a camera gives no frames
    dropped: int  # frames that the reader was too slow for, or that were damaged
    reconnects: int
    decode_s: float  # spent on decoding so far

    @property
    def fps(self) -> float | None:
        """The usual rate. A camera's is only what the config asks for."""

    @property
    def began_unix(self) -> float:
        """When `t` was 0. Stored footage is taken to have ended when it was saved."""

    def now(self) -> float:
        """The present `t`: the clock's for a camera, and the last frame's for stored footage."""

    def read(self, wait_s: float) -> Frame | None:
        """The next frame. None if a camera gives none in time, or stored footage has ended."""

    def __iter__(self) -> Iterator[Frame]:
        """The frames that are still to come."""

    def close(self) -> None: ...
