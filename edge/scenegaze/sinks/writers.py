"""Two ways to write records to an outlet: at once for stored footage, on a thread for a camera."""

import os
import select
import sys
import threading
import time
from contextlib import suppress

from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config
from scenegaze.records import Event, Record
from scenegaze.sinks.backlog import Backlog
from scenegaze.sinks.base import Sink, Trouble

_BATCH_BYTES = 4096  # a pipe takes this much whole or not at all, so lines are not torn
_TICK_S = 1.0


class Outlet:
    """Somewhere that bytes go. Its methods may block, and raise OSError."""

    name: str
    takes_frames = True

    def configure(self, config: Config) -> None:
        pass

    def write(self, data: bytes) -> int:
        """How many bytes it took. BrokenPipeError means that it will never take more."""
        raise NotImplementedError

    def maintain(self) -> None:
        """Called when nothing waits to be written, at least every second for a camera."""

    def close(self) -> None:
        pass

    def problem(self) -> str:
        return ""

    def explain(self, error: OSError) -> str:
        return f"cannot write ({error.strerror})"


class Stdout(Outlet):
    name = "stdout"

    def __init__(self) -> None:
        # Not through sys.stdout, whose lock a stalled thread would hold as Python exits.
        self._descriptor = sys.stdout.fileno()

    def write(self, data: bytes) -> int:
        try:
            return os.write(self._descriptor, data)
        except BlockingIOError:  # some parents hand down a non-blocking pipe
            select.select([], [self._descriptor], [])
            return 0


class BlockingSink(Sink):
    """Waits for the outlet, so that nothing is dropped."""

    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet

    def configure(self, config: Config) -> None:
        self._outlet.configure(config)

    def send(self, record: Record, line: bytes) -> None:
        outlet = self._outlet
        if outlet.takes_frames or isinstance(record, Event):
            try:
                while line:
                    line = line[outlet.write(line) :]
                outlet.maintain()
            except BrokenPipeError:
                raise
            except OSError as error:
                raise ScenegazeError(f"{outlet.name}: {outlet.explain(error)}") from None

    def close(self, deadline: float) -> None:
        self._outlet.close()

    def problem(self) -> str:
        return self._outlet.problem()


class ThreadedSink(Sink):
    """Never waits. While the outlet is slow or failing, records gather in a backlog."""

    def __init__(self, outlet: Outlet) -> None:
        self._broken = self._given_up = False
        self._outlet, self._backlog = outlet, Backlog()
        self._trouble = Trouble(outlet.name)
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name=outlet.name, daemon=True)
        self._being_written = self._abandoned = 0

    def configure(self, config: Config) -> None:
        self._outlet.configure(config)
        if not self._thread.ident:
            self.start()

    def start(self) -> None:
        self._thread.start()

    def send(self, record: Record, line: bytes) -> None:
        if self._broken:
            raise BrokenPipeError
        is_event = isinstance(record, Event)
        if is_event or self._outlet.takes_frames:
            self._backlog.put(line, is_event)
            self._wake.set()

    def close(self, deadline: float) -> None:
        self._closing.set()
        self._wake.set()
        if self._thread.ident:
            self._thread.join(max(0.0, deadline - time.monotonic()))
        else:
            self._outlet.close()
        self._given_up = True
        self._abandoned = self._being_written + len(self._backlog)

    def dropped(self) -> int:
        return self._backlog.dropped + self._abandoned

    def problem(self) -> str:
        return self._trouble.text or self._outlet.problem()

    def _work(self) -> None:
        data, failed = b"", False
        while True:
            self._wake.clear()
            last_try = self._closing.is_set()
            try:
                while not self._given_up and (data or (data := self._next_batch())):
                    data = data[self._outlet.write(data) :]
                self._outlet.maintain()
                failed = False
                self._trouble.set("")
            except BrokenPipeError:
                self._broken = True
            except OSError as error:
                failed = True
                self._trouble.set(self._outlet.explain(error))
            except Exception as error:  # a thread that died would lose every record, unseen
                failed = True
                self._trouble.set(repr(error))
            if last_try or self._broken:
                break
            (self._closing if failed else self._wake).wait(_TICK_S)
        with suppress(OSError):
            self._outlet.close()

    def _next_batch(self) -> bytes:
        batch = self._backlog.take(_BATCH_BYTES)
        self._being_written = len(batch)
        return b"".join(batch)
