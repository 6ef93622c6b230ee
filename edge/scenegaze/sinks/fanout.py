"""Gives each record to every sink that the config asks for. Each is imported only if it is."""

import logging
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from scenegaze.config.paths import in_state_dir
from scenegaze.config.schema import Config
from scenegaze.records import Record, State, json_line
from scenegaze.sinks.base import Sink
from scenegaze.sinks.writers import Background, Direct, Outlet, Stdout

log = logging.getLogger(__name__)

# How long a sink may take to close: for readers at the end, for readers mid-run, and for a disk.
_CLOSE_S, _SWAP_S, _DISK_S = 1.0, 0.25, 25.0
_ON_DISK = "events", "files"


def _places(config: Config) -> dict[str, object]:
    """What each sink opens. It is reopened if this changes. The disk comes first, so that it has
    each record before any reader can raise or delay."""
    places: dict[str, object] = {}
    if config.state_dir:
        places["events"] = Path(config.state_dir).absolute()
    if config.files:
        places["files"] = Path(config.files.folder).absolute()
    if config.mqtt:
        from scenegaze.sinks.mqtt.sink import place

        places["mqtt"] = place(config)
    if config.socket:
        places["socket"] = config.socket.path or (config.socket.host, config.socket.port)
    if config.stdout:
        places["stdout"] = True
    return places


def _open(name: str, config: Config, live: bool, state: State | None) -> Sink:
    outlet: Outlet
    if name == "mqtt":
        from scenegaze.sinks.mqtt.sink import MqttSink

        return MqttSink(config, live, state)
    if name == "socket" and config.socket:
        from scenegaze.sinks.sockets import SocketSink

        return SocketSink(config.socket)
    if name == "files" and config.files:
        from scenegaze.sinks.files import RecordFiles

        outlet = RecordFiles(Path(config.files.folder))
    elif name == "events" and (folder := in_state_dir(config, "events")):
        from scenegaze.sinks.event_store import EventStore

        outlet = EventStore(folder, live)
    else:
        outlet = Stdout()
    return Background(outlet) if live else Direct(outlet)


def _tcp_port(config: Config) -> int | None:
    return config.socket.port if config.socket and not config.socket.path else None


class Sinks:
    """`dropped` and `problems` may be called from any thread, and the rest from one."""

    def __init__(self, config: Config, live: bool) -> None:
        self._live, self._config = live, config
        self._sinks: dict[str, Sink] = {}
        self._places: dict[str, object] = {}
        self._dropped: Counter[str] = Counter()  # by sinks that have closed
        self._state: State | None = None  # for a sink that is opened later
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Reopens only what has changed. If it raises, the old sinks carry on."""
        places = _places(config)
        kept = {name for name in self._sinks if places.get(name) == self._places[name]}
        # The same port on another host cannot be opened beside the old one.
        port = _tcp_port(config)
        in_the_way = "socket" in self._sinks.keys() - kept and port == _tcp_port(self._config)
        with ExitStack() as undo:
            opened = {}
            for name in [name for name in places if name not in kept]:
                if name == "socket" and port and in_the_way:
                    self._close("socket", _SWAP_S)
                    undo.callback(self.configure, self._config)
                opened[name] = _open(name, config, self._live, self._state)
                undo.callback(opened[name].close, 0.0)
            undo.pop_all()
        for name in self._sinks.keys() - kept:
            self._close(name, _SWAP_S)
        sinks = {name: opened.get(name) or self._sinks[name] for name in places}
        for sink in sinks.values():
            sink.configure(config)
        self._sinks, self._places, self._config = sinks, places, config

    def send(self, record: Record) -> None:
        """Raises BrokenPipeError once if stdout has been closed, and carries on without it."""
        if isinstance(record, State):
            self._state = record
        line = json_line(record)
        try:
            for sink in self._sinks.values():
                sink.send(record, line)
        except BrokenPipeError:
            self._close("stdout", 0.0)
            raise

    def dropped(self) -> dict[str, int]:
        return {name: self._dropped[name] + sink.dropped() for name, sink in self._sinks.items()}

    def problems(self) -> dict[str, str]:
        return {name: text for name, sink in self._sinks.items() if (text := sink.problem())}

    def close(self) -> None:
        with ExitStack() as each:
            for name in reversed(self._sinks):
                each.callback(self._close, name, _CLOSE_S)
        for name, count in (+self._dropped).items():
            if name in _ON_DISK or not self._live:  # a camera's readers come and go
                log.warning("%s: %d records were not delivered", name, count)

    def _close(self, name: str, patience_s: float) -> None:
        sink = self._sinks[name]
        self._sinks = {other: kept for other, kept in self._sinks.items() if other != name}
        sink.close(time.monotonic() + (_DISK_S if name in _ON_DISK else patience_s))
        self._dropped[name] += sink.dropped()
