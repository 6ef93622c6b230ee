"""Reads any source until it ends or the user stops it."""

import logging
import signal
import time
from collections.abc import Callable, Iterator

import numpy as np

from scenegaze.sources.live import LiveSource
from scenegaze.sources.opening import Source

log = logging.getLogger(__name__)

_PROGRESS_S = 10.0
_WAIT_S = 0.25


def stop_on_signals() -> Callable[[], bool]:
    """Ctrl-C and SIGTERM then only end the input, so that what is pending is still written."""
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: stops.append(number))
    return lambda: bool(stops)


def frames_until(
    current: Callable[[], Source], stopped: Callable[[], bool], stage_s: dict[str, float]
) -> Iterator[tuple[float, np.ndarray] | None]:
    """Each (t, frame), and None four times a second while a camera gives none. `current` may
    come to name another camera. Adds the time spent on decoding to `stage_s`."""
    count, reported_at, source = 0, time.monotonic(), current()
    stored = iter(()) if isinstance(source, LiveSource) else iter(source)
    while not stopped():
        source, asked_at = current(), time.monotonic()
        if isinstance(source, LiveSource):
            frame = source.read(_WAIT_S)
            stage_s["decode"] = source.decode_s
        else:
            if (frame := next(stored, None)) is None:
                return
            stage_s["decode"] = stage_s.get("decode", 0) + time.monotonic() - asked_at
            if asked_at - reported_at > _PROGRESS_S:
                reported_at = asked_at
                log.info("frame %d of %s", count, source.frames or "an unknown number")
        count += frame is not None
        yield frame
    log.info("stopped after %d frames", count)
