"""Stands in for a sink that could not be opened, until it can."""

import threading
from collections import deque
from collections.abc import Callable

from scenegaze.base.errors import describe_error
from scenegaze.config.schema import Config
from scenegaze.records import Event, Record
from scenegaze.sinks.base import Sink, Trouble

_WAITING_EVENTS = 2000  # about what a sink's own backlog holds


class DeferredSink(Sink):
    """Tries `opener` again every `retry_s`, on a thread of its own, since a disk or a name server
    may take long to fail. The newest events wait for the sink; frames are not kept."""

    def __init__(
        self, name: str, opener: Callable[[Config], Sink], error: Exception, retry_s: float
    ) -> None:
        self._opener, self._retry_s = opener, retry_s
        self._sink: Sink | None = None
        self._waiting: deque[tuple[Record, bytes]] = deque(maxlen=_WAITING_EVENTS)
        self._dropped = 0
        self._trouble = Trouble(name)
        self._trouble.set(describe_error(error))
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._retry, name=name, daemon=True)

    def configure(self, config: Config) -> None:
        with self._lock:
            self._config = config
            if self._sink:
                self._sink.configure(config)
        if not self._thread.ident:
            self._thread.start()

    def send(self, record: Record, line: bytes) -> None:
        with self._lock:
            if self._sink:
                self._sink.send(record, line)
            elif isinstance(record, Event):
                self._dropped += len(self._waiting) == _WAITING_EVENTS
                self._waiting.append((record, line))

    def close(self, deadline: float) -> None:
        with self._lock:
            self._closing.set()
            self._dropped += len(self._waiting)
        if self._sink:
            self._sink.close(deadline)

    def dropped(self) -> int:
        return self._dropped + (self._sink.dropped() if self._sink else 0)

    def problem(self) -> str:
        return self._sink.problem() if self._sink else self._trouble.text

    def _retry(self) -> None:
        while not (self._sink or self._closing.wait(self._retry_s)):
            try:
                self._adopt(self._opener(self._config))
            except Exception as error:  # a thread that died would never try again
                self._trouble.set(describe_error(error))

    def _adopt(self, sink: Sink) -> None:
        with self._lock:
            if self._closing.is_set():
                sink.close(0.0)
                return
            sink.configure(self._config)
            while self._waiting:
                sink.send(*self._waiting.popleft())
            self._sink = sink
        self._trouble.set("")
