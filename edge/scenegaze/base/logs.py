"""Messages on stderr: without passwords, too few to wear a card out, and never in the way."""

import logging
import os
import queue
import re
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from scenegaze.base.redaction import redact

_BURST, _REFILL_S = 30, 60.0
_CAUSES = 1000  # that are remembered
_WAITING_LINES = 1000  # for a reader who has paused; later ones are counted and dropped
_NUMBERED_WORD = re.compile(r"\b\w*\d\w*")


class _Sparing(logging.Filter):
    """Lets a burst of warnings of one cause through, and then one a minute. Two warnings have the
    same cause if their words are the same but for numbers."""

    def __init__(self, now: Callable[[], float]) -> None:
        super().__init__()
        self._now, self._lock = now, threading.Lock()
        self._free_at: dict[str, float] = {}  # when each cause has its whole burst again

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        cause, now = _NUMBERED_WORD.sub("", record.getMessage()), self._now()
        with self._lock:
            free_at = max(self._free_at.pop(cause, now), now)
            allowed = free_at + _REFILL_S <= now + _BURST * _REFILL_S
            self._free_at[cause] = free_at + _REFILL_S * allowed  # the latest is last
            if len(self._free_at) > _CAUSES:
                del self._free_at[next(iter(self._free_at))]
        return allowed


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


class _Handler(logging.StreamHandler):
    """This module's own, so that `without_waiting` leaves any other handler alone."""


def handler(now: Callable[[], float] = time.monotonic) -> logging.Handler:
    made = _Handler()
    made.setFormatter(_Redacting("scenegaze: %(message)s"))
    made.addFilter(_Sparing(now))
    return made


class _QueuedStream:
    """Writes on a thread of its own. It writes straight to the descriptor, because Python needs
    the lock of `sys.stderr` to exit, and a thread that was stalled there would hold it."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._dropped = descriptor, 0
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="log", daemon=True)
        self._thread.start()

    def write(self, line: str) -> None:
        if self._lines.qsize() >= _WAITING_LINES:
            self._dropped += 1
            return
        if self._dropped:
            line = f"scenegaze: {self._dropped} messages were dropped, unread\n{line}"
        self._dropped = 0
        self._lines.put(line)

    def finish(self, timeout_s: float) -> bool:
        """Whether every line was written in time."""
        self._lines.put(None)
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _work(self) -> None:
        for line in iter(self._lines.get, None):
            data = line.encode(errors="backslashreplace")
            with suppress(OSError):  # the reader has gone, or the disk is full
                while data:
                    select.select([], [self._descriptor], [])  # it may be a non-blocking pipe
                    data = data[os.write(self._descriptor, data) :]


@contextmanager
def without_waiting(finish_s: float = 2.0) -> Iterator[None]:
    """Within it, a message never waits for stderr's reader. Those that are still unread at the end
    get `finish_s`."""
    ours = [each for each in logging.root.handlers if isinstance(each, _Handler)]
    if not (ours and sys.stderr):
        yield
        return
    stream = _QueuedStream(sys.stderr.fileno())
    before = ours[0].setStream(stream)
    logging.captureWarnings(True)
    try:
        yield
    finally:
        if stream.finish(finish_s):  # else the reader has stalled, and must not hold up the exit
            logging.captureWarnings(False)
            ours[0].setStream(before)
