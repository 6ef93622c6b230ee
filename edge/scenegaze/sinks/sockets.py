"""Records for many readers of a TCP or Unix socket. Each has a thread and a backlog of its own."""

import select
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from scenegaze.config.schema import Config
from scenegaze.config.sinks import SocketConfig
from scenegaze.records import Event, Record
from scenegaze.sinks.base import Sink
from scenegaze.sinks.listening import listen_tcp, listen_unix
from scenegaze.sinks.writers import Outlet, ThreadedSink

MAX_READERS = 64
_STALL_S = 300.0  # a reader that takes nothing for this long gives up its place
_KERNEL_BYTES = 1 << 16  # or megabytes of stale frames would wait where they cannot be dropped


class _Connection(Outlet):
    name = "socket"

    def __init__(self, connection: socket.socket) -> None:
        self._socket, self._written = connection, False
        connection.settimeout(_STALL_S)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _KERNEL_BYTES)
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def write(self, data: bytes) -> int:
        try:
            count = self._socket.send(data)
        except OSError:
            raise BrokenPipeError from None
        self._written = True
        return count

    def seems_gone(self) -> bool:
        """Until it is written to, a reader that has left looks like one that has half-closed."""
        poll = select.poll()
        try:
            poll.register(self._socket, select.POLLHUP if self._written else select.POLLIN)
        except ValueError:  # closed
            return True
        return bool(poll.poll(0))

    def hang_up(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()


class SocketSink(Sink):
    def __init__(self, settings: SocketConfig) -> None:
        self._settings = settings
        if settings.path:
            self._listener = listen_unix(Path(settings.path))
        else:
            self._listener = listen_tcp(settings.host, settings.port, "socket")
        self._listener.setblocking(False)
        self._readers: dict[ThreadedSink, _Connection] = {}
        self._lock = threading.Lock()
        self._dropped = 0  # by readers who have left
        self._stop, self._stopped = socket.socketpair()
        self._thread = threading.Thread(target=self._accept, name="socket", daemon=True)
        self._thread.start()

    def configure(self, config: Config) -> None:
        assert config.socket
        if config.socket.format != self._settings.format:  # a stream keeps to one format
            self._disconnect(list(self._readers), 0.0)
        self._settings = config.socket

    def send(self, record: Record, line: bytes) -> None:
        if not self._readers or not (self._settings.frames or isinstance(record, Event)):
            return
        if self._settings.format == "msgpack":
            packed = msgspec.msgpack.encode(record)
            line = len(packed).to_bytes(4, "big") + packed
        for reader in list(self._readers):
            try:
                reader.send(record, line)
            except BrokenPipeError:
                self._forget(reader)

    def close(self, deadline: float) -> None:
        self._stop.close()
        self._thread.join()
        self._stopped.close()
        self._listener.close()
        if self._settings.path:
            with suppress(OSError):
                Path(self._settings.path).unlink()
        self._disconnect(list(self._readers), deadline)

    def dropped(self) -> int:
        with self._lock:
            return self._dropped + sum(reader.dropped() for reader in self._readers)

    def problem(self) -> str:
        full = len(self._readers) >= MAX_READERS and not self._gone()
        return f"{MAX_READERS} readers are connected; more are turned away" if full else ""

    def _gone(self) -> list[ThreadedSink]:
        with self._lock:
            return [reader for reader, link in self._readers.items() if link.seems_gone()]

    def _disconnect(self, readers: list[ThreadedSink], deadline: float) -> None:
        for reader in readers:
            reader.close(deadline)
            self._forget(reader)

    def _forget(self, reader: ThreadedSink) -> None:
        with self._lock:
            if connection := self._readers.pop(reader, None):
                self._dropped += reader.dropped()
                connection.hang_up()

    def _accept(self) -> None:
        while self._stopped not in select.select([self._listener, self._stopped], [], [])[0]:
            try:
                connection = _Connection(self._listener.accept()[0])
            except OSError:  # it has left already, or there are no descriptors to spare
                time.sleep(0.1)
                continue
            if len(self._readers) >= MAX_READERS:
                self._disconnect(self._gone()[:1], 0.0)
            if len(self._readers) >= MAX_READERS:
                connection.close()
                continue
            reader = ThreadedSink(connection)
            reader.start()
            with self._lock:
                self._readers[reader] = connection
