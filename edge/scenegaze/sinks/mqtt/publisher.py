"""Decides what a broker is sent next: first what it should retain and does not, then records."""

from typing import TYPE_CHECKING

from scenegaze.sinks.backlog import Backlog
from scenegaze.sinks.mqtt.topics import Topics

if TYPE_CHECKING:
    from paho.mqtt.client import Client, MQTTMessage

_IN_FLIGHT = 20  # paho's queue has no limit, so it is given no more than it sends at once
_TYPE_AT = len('{"type":"')


class Publisher:
    """It outlasts connections, and repeats on the next the events that one left unconfirmed."""

    def __init__(self, topics: Topics, backlog: Backlog) -> None:
        self._topics, self._backlog = topics, backlog
        self._wanted: dict[str, bytes] = {}
        self._held: dict[str, bytes | None] = {}  # by the broker; None if it may be anything
        self._behind = False
        self._in_flight: dict[int, bytes] = {}  # by message id: an event's line, or else empty
        self._repeats: list[bytes] = []
        self._subscribed: set[str] = set()

    def start(self, client: "Client") -> None:
        self._client = client
        self._repeats[:0] = filter(None, self._in_flight.values())
        self._in_flight, self._subscribed = {}, set()
        self._doubt()
        client.on_publish = lambda _client, _data, mid, _code, _props: self._confirm(mid)
        client.on_message = lambda _client, _data, message: self._hear(message)

    def subscribe(self, topics: list[str]) -> None:
        for topic in set(topics) - self._subscribed:
            self._client.subscribe(topic)
            self._subscribed.add(topic)

    def retain(self, messages: dict[str, bytes]) -> None:
        """All that the broker should retain, in the order to send it. The rest is cleared."""
        self._wanted, self._behind = messages, True

    def publish(self) -> bool:
        """Sends what the connection has room for. True while anything is left to do."""
        if self._behind and self._has_room():
            self._behind = not self._catch_up()
        while not self._behind and self._has_room():
            lines = [self._repeats.pop(0)] if self._repeats else self._backlog.take(0)
            if not lines:
                return bool(self._in_flight)
            self._publish_record(lines[0])
        return True

    def undelivered(self) -> int:
        unconfirmed = sum(map(bool, list(self._in_flight.values())))
        return len(self._backlog) + len(self._repeats) + unconfirmed

    def _has_room(self) -> bool:
        client = self._client
        return (
            client.is_connected() and not client.want_write() and len(self._in_flight) < _IN_FLIGHT
        )

    def _catch_up(self) -> bool:
        cleared = dict.fromkeys(self._held.keys() - self._wanted.keys(), b"")
        for topic, payload in (cleared | self._wanted).items():
            if self._held.get(topic) != payload:
                if not self._has_room():
                    return False
                self._in_flight[self._client.publish(topic, payload, 1, retain=True).mid] = b""
                self._held[topic] = payload
            if not payload:
                del self._held[topic]
        return True

    def _publish_record(self, line: bytes) -> None:
        kind = line[_TYPE_AT : line.index(b'"', _TYPE_AT)].decode()
        qos = int(kind != "frame")
        sent = self._client.publish(self._topics[kind], line[:-1], qos)
        if qos:
            self._in_flight[sent.mid] = line

    def _confirm(self, mid: int) -> None:
        self._in_flight.pop(mid, None)

    def _hear(self, message: "MQTTMessage") -> None:
        if message.topic.endswith("/status"):  # Home Assistant's
            if message.payload == b"online" and not message.retain:
                self._doubt()
        elif message.retain:
            self._held.setdefault(message.topic, None)
            self._behind = True

    def _doubt(self) -> None:
        self._held, self._behind = dict.fromkeys(self._held), True
