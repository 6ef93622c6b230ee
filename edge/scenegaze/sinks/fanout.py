"""Gives each record to every sink that the config asks for. Each is imported only if it is."""

import logging
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from scenegaze.base.errors import ScenegazeError
from scenegaze.config.paths import in_state_dir
from scenegaze.config.schema import Config
from scenegaze.records import Record, State, json_line
from scenegaze.sinks.base import Sink, Trouble
from scenegaze.sinks.deferred import DeferredSink
from scenegaze.sinks.writers import BlockingSink, Outlet, Stdout, ThreadedSink

log = logging.getLogger(__name__)

_MID_RUN = 0.25  # of `close_s`, for a sink that closes while frames are waiting
_RETRY_S = 3.0
_ON_DISK = "events", "files"


def _endpoints(config: Config) -> dict[str, object]:
    """What each sink opens. It is reopened if this changes. The disk comes first, so that it has
    each record before any reader can raise or delay."""
    endpoints: dict[str, object] = {}
    if config.state_dir:
        endpoints["events"] = Path(config.state_dir).absolute()
    if config.files:
        endpoints["files"] = Path(config.files.folder).absolute()
    if config.mqtt:
        try:
            from scenegaze.sinks.mqtt.sink import place

            endpoints["mqtt"] = place(config)
        except (ScenegazeError, OSError):  # its library or a secret is missing, as `_open` will say
            endpoints["mqtt"] = config.mqtt
    if config.socket:
        endpoints["socket"] = config.socket.path or (config.socket.host, config.socket.port)
    if config.stdout:
        endpoints["stdout"] = True
    return endpoints


def _open(name: str, config: Config, live: bool, state: State | None = None) -> Sink:
    outlet: Outlet
    if name == "mqtt":
        from scenegaze.sinks.mqtt.sink import MqttSink

        return MqttSink(config, live, state)
    if name == "socket" and config.socket:
        from scenegaze.sinks.sockets import SocketSink

        return SocketSink(config.socket)
    if name == "files" and config.files:
        from scenegaze.sinks.files import RecordFiles

        outlet = RecordFiles(Path(config.files.folder), live)
    elif name == "events" and (folder := in_state_dir(config, "events")):
        from scenegaze.sinks.event_store import EventStore

        outlet = EventStore(folder, live)
    else:
        outlet = Stdout()
    return ThreadedSink(outlet) if live else BlockingSink(outlet)


def _tcp_port(config: Config) -> int | None:
    return config.socket.port if config.socket and not config.socket.path else None


class Sinks:
    """`dropped` and `problems` may be called from any thread, and the rest from one.

    With `tolerant`, a sink that cannot be opened at the start is a problem, not an error, and is
    tried again every `retry_s`.
    """

    def __init__(
        self, config: Config, live: bool, tolerant: bool = False, retry_s: float = _RETRY_S
    ) -> None:
        self._live, self._config = live, config
        self._sinks: dict[str, Sink] = {}
        self._endpoints: dict[str, object] = {}
        self._dropped: Counter[str] = Counter()  # by sinks that have closed
        self._state: State | None = None  # for a sink that is opened later
        self._failures: dict[str, Trouble] = {}
        self._retry_s = retry_s
        self.configure(config, tolerant)

    def configure(self, config: Config, tolerant: bool = False) -> None:
        """Reopens only what has changed. If it raises, the old sinks carry on."""
        endpoints = _endpoints(config)
        kept = {name for name in self._sinks if endpoints.get(name) == self._endpoints[name]}
        # The same port on another host cannot be opened beside the old one.
        port = _tcp_port(config)
        in_the_way = "socket" in self._sinks.keys() - kept and port == _tcp_port(self._config)
        with ExitStack() as undo:
            opened = {}
            for name in [name for name in endpoints if name not in kept]:
                if name == "socket" and port and in_the_way:
                    self._close("socket", _MID_RUN)
                    undo.callback(self.configure, self._config, tolerant=True)
                try:
                    opened[name] = _open(name, config, self._live, self._state)
                except (ScenegazeError, OSError) as error:
                    if not tolerant:
                        raise
                    opener = partial(_open, name, live=self._live)
                    opened[name] = DeferredSink(name, opener, error, self._retry_s)
                undo.callback(opened[name].close, 0.0)
            undo.pop_all()
        for name in self._sinks.keys() - kept:
            self._close(name, _MID_RUN)
        sinks = {name: opened.get(name) or self._sinks[name] for name in endpoints}
        for sink in sinks.values():
            sink.configure(config)
        self._sinks, self._endpoints, self._config = sinks, endpoints, config

    def send(self, record: Record) -> None:
        """Raises BrokenPipeError once if stdout has been closed, and carries on without it.
        Nothing else that a sink does can stop a camera."""
        if isinstance(record, State):
            self._state = record
        line = json_line(record)
        for name, sink in self._sinks.items():
            try:
                sink.send(record, line)
            except Exception as error:
                if name == "stdout" and isinstance(error, BrokenPipeError):
                    self._close("stdout", 0.0)
                    if self._sinks.keys() & _ON_DISK:
                        log.warning("stdout was closed, so the stored records end here too")
                    raise
                if not self._live:
                    raise
                self._dropped[name] += 1
                self._failures.setdefault(name, Trouble(name)).set(f"lost a record to {error!r}")

    def dropped(self) -> dict[str, int]:
        return {name: self._dropped[name] + sink.dropped() for name, sink in self._sinks.items()}

    def problems(self) -> dict[str, str]:
        failed = {name: trouble.text for name, trouble in self._failures.copy().items()}
        now = {name: text for name, sink in self._sinks.items() if (text := sink.problem())}
        return failed | now

    def close(self) -> None:
        with ExitStack() as each:
            for name in reversed(self._sinks):
                each.callback(self._close, name, 1.0)
        for name, count in (+self._dropped).items():
            if name in _ON_DISK or not self._live:  # a camera's readers come and go
                log.warning("%s: %d records were not delivered", name, count)

    def _close(self, name: str, share: float) -> None:
        """A reader gets this `share` of its timeout."""
        sink, timeouts = self._sinks[name], self._config.timeouts
        wait_s = timeouts.disk_s if name in _ON_DISK else share * timeouts.close_s
        self._sinks = {other: kept for other, kept in self._sinks.items() if other != name}
        self._failures.pop(name, None)
        sink.close(time.monotonic() + wait_s)
        self._dropped[name] += sink.dropped()
