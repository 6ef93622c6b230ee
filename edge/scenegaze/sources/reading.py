"""Reads any source until it ends or the user stops it."""

import logging
import signal
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

from scenegaze.sources.source import Frame, Source

log = logging.getLogger(__name__)

_PROGRESS_S = 10.0
_WAIT_S = 0.25


def stop_on_signals() -> Callable[[], bool]:
    """Ctrl-C and SIGTERM then only end the input, so that what is pending is still written."""
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: stops.append(number))
    return lambda: bool(stops)


def _progress(done: int, frames: int, spent_s: float) -> str:
    if not 0 < done < frames:
        return f"frame {done} of {frames or 'an unknown number'}"
    left = timedelta(seconds=round(spent_s * (frames - done) / done))
    return f"frame {done} of {frames}, about {left} left"


def frames_until(
    current: Callable[[], Source], stopped: Callable[[], bool], stage_s: dict[str, float]
) -> Iterator[Frame | None]:
    """Each (t, frame), and None four times a second while a camera gives none. `current` may
    come to name another camera. Adds the time spent on decoding to `stage_s`."""
    count = 0
    started_at = reported_at = time.monotonic()
    while not stopped():
        source = current()
        frame = source.read(_WAIT_S)
        stage_s["decode"] = source.decode_s
        if not source.live:
            if frame is None:
                return
            if time.monotonic() - reported_at > _PROGRESS_S:
                reported_at = time.monotonic()
                log.info("%s", _progress(count, source.frames, reported_at - started_at))
        count += frame is not None
        yield frame
    log.info("stopped after %d frames", count)
