"""The MQTT sink: records as they come, and the present state as retained messages."""

import os
import socket
import threading
import time
from contextlib import closing, suppress

import msgspec

from scenegaze.config.schema import Config
from scenegaze.records import Event, Record, State
from scenegaze.sinks.backlog import Backlog
from scenegaze.sinks.base import Sink, Trouble
from scenegaze.sinks.mqtt.broker import Connection, tls_context, with_secrets
from scenegaze.sinks.mqtt.home_assistant import birth_topics, discovery, discovery_topic
from scenegaze.sinks.mqtt.publisher import Publisher
from scenegaze.sinks.mqtt.topics import Present, Topics

_RETRY_S = 2.0
_FILE_CLOSE_S = 10.0  # at the least: a file's records come faster than a broker takes them


def place(config: Config) -> object:
    """What cannot change without a new connection."""
    settings = msgspec.structs.replace(with_secrets(config), frames=False, discovery=False)
    return settings, Topics.of(config)


def check(config: Config) -> None:
    """Connects once, under an id of its own so as not to push a running daemon off."""
    settings = with_secrets(config)
    client_id = f"scenegaze-{os.urandom(6).hex()}"
    connection = Connection(settings, tls_context(settings), client_id, config.timeouts.connect_s)
    with closing(connection):
        connection.open()
        connection.client.disconnect()


class MqttSink(Sink):
    """One thread does all the talking, and tries again for as long as the broker is away."""

    def __init__(self, config: Config, live: bool, state: State | None) -> None:
        self._settings, self._topics, self._live = with_secrets(config), Topics.of(config), live
        self._tls = tls_context(self._settings)
        self._present, self._backlog, self._trouble = Present(), Backlog(), Trouble("mqtt")
        if state:
            self._present.update(state)
        self._publisher = Publisher(self._topics, self._backlog)
        self._changed = self._given_up = False
        self._abandoned = 0
        self._closing = threading.Event()
        self._bell, self._wake = socket.socketpair()
        self._bell.setblocking(False)
        self._wake.setblocking(False)
        self._thread = threading.Thread(target=self._work, name="mqtt", daemon=True)

    def configure(self, config: Config) -> None:
        assert config.mqtt
        topics, announce = self._topics, config.mqtt.discovery
        self._frames, self._answer_s = config.mqtt.frames, config.timeouts.connect_s
        self._present.configure(config)
        self._discovery = discovery(config, topics) if announce else {}
        # Hearing its own retained messages is how it finds those of targets deleted meanwhile.
        self._subscriptions = [topics["target/#"]]
        if announce:
            self._subscriptions += discovery_topic(config, topics, "+", "+"), *birth_topics(config)
        self._changed = True
        self._ring()
        if not self._thread.ident:
            self._thread.start()

    def send(self, record: Record, line: bytes) -> None:
        is_event = isinstance(record, Event)
        if queued := is_event or self._frames:
            self._backlog.put(line, is_event)
        if changed := self._present.update(record):
            self._changed = True
        if queued or changed:
            self._ring()

    def close(self, deadline: float) -> None:
        self._closing.set()
        self._ring()
        if self._thread.ident:
            left_s = max(0.0, deadline - time.monotonic())
            self._thread.join(left_s if self._live else max(left_s, _FILE_CLOSE_S))
        else:
            self._wake.close()
        self._given_up = True
        self._bell.close()
        self._abandoned = self._publisher.undelivered()

    def dropped(self) -> int:
        return self._backlog.dropped + self._abandoned

    def problem(self) -> str:
        return self._trouble.text

    def _ring(self) -> None:
        with suppress(OSError):  # it is ringing already, or the thread has ended
            self._bell.send(b"!")

    def _work(self) -> None:
        client_id = f"scenegaze-{self._topics.id}"
        with self._wake:
            while True:
                connection = Connection(self._settings, self._tls, client_id, self._answer_s)
                try:
                    with closing(connection):
                        self._talk(connection)
                except Exception as error:  # whatever paho raises, the broker is tried again
                    self._trouble.set(str(error))
                if self._closing.wait(_RETRY_S):
                    return

    def _talk(self, connection: Connection) -> None:
        publisher, status = self._publisher, self._topics["status"]
        connection.client.will_set(status, b"offline", qos=1, retain=True)
        connection.open()
        self._trouble.set("")
        publisher.start(connection.client)
        self._changed, word = True, b"online"
        while not self._given_up:
            with suppress(BlockingIOError):
                self._wake.recv(4096)
            ending = self._closing.is_set()
            if self._changed:
                self._changed = False
                publisher.subscribe(self._subscriptions)
                # The status is last, so that no old value is shown as a live one.
                state = self._present.messages(self._topics)
                publisher.retain({**self._discovery, **state, status: word})
            if not publisher.publish() and ending:
                if word == b"offline":
                    connection.client.disconnect()
                    return
                self._changed, word = True, b"offline"
                continue
            connection.step(1.0, self._wake)
