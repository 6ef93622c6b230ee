"""The config's tables for sinks and metrics. docs/streaming.md explains each key."""

import ipaddress
import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.types import FilePath, Megabytes, Name

LOOPBACK = "127.0.0.1"
SOCKET_PORT = 7340
_MQTT_PORT, _MQTT_TLS_PORT = 1883, 8883

Port = Annotated[int, Meta(ge=1, le=65535)]


def _check_host(host: str) -> None:
    """The message leaves the value out, as a URL may hold a password."""
    if not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", host):
        try:
            ipaddress.ip_address(host)
        except ValueError:
            raise ScenegazeError(
                "host must be a bare name or IP address, not a URL; the port has its own key"
            ) from None


class FilesConfig(Struct, frozen=True):
    folder: FilePath
    max_mb: Megabytes = 100.0
    frames: bool = True


class SocketConfig(Struct, frozen=True):
    """A Unix socket at `path`, or else TCP."""

    path: FilePath | None = None
    host: str = LOOPBACK
    port: Port = SOCKET_PORT
    format: Literal["json", "msgpack"] = "json"
    frames: bool = True

    def __post_init__(self) -> None:
        _check_host(self.host)
        require(
            not self.path or (self.host, self.port) == (LOOPBACK, SOCKET_PORT),
            "set either path, for a Unix socket, or host and port, for TCP",
        )


class MqttConfig(Struct, frozen=True):
    host: str
    port: Port | None = None
    username: str | None = None
    password: str | None = None
    tls: bool | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    topic_prefix: Name = "scenegaze"
    id: Name | None = None
    frames: bool = False
    discovery: bool = True
    discovery_prefix: Name = "homeassistant"
    keepalive_s: Annotated[int, Meta(ge=2, le=1200)] = 10

    def __post_init__(self) -> None:
        _check_host(self.host)
        require(self.username or not self.password, "a password needs its username")
        require(self.cert_file or not self.key_file, "a key_file needs its cert_file")
        require(
            self.tls is not False or not (self.ca_file or self.cert_file),
            "ca_file and cert_file are for TLS; remove them, or remove tls = false",
        )
        for key in ("topic_prefix", "discovery_prefix"):
            topic = getattr(self, key)
            require(
                topic.isprintable() and re.fullmatch(r"[^/+#$]+(/[^/+#]+)*", topic),
                f"{key} must be words joined by /, with no + or #, and no / at either end",
            )
        require(
            re.fullmatch(r"[\w-]*", self.id or "", re.ASCII),
            "id may hold only the letters a to z, digits, - and _",
        )

    @property
    def uses_tls(self) -> bool:
        implied = bool(self.ca_file or self.cert_file) or self.port == _MQTT_TLS_PORT
        return implied if self.tls is None else self.tls

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (_MQTT_TLS_PORT if self.uses_tls else _MQTT_PORT)


class EventsConfig(Struct, frozen=True):
    max_mb: Megabytes = 1000.0
    reserve_mb: Annotated[float, Meta(ge=0, le=1e4)] = 200.0


class MetricsConfig(Struct, frozen=True):
    host: str = LOOPBACK
    port: Port = 9734
    max_frame_age_s: Annotated[float, Meta(gt=0, le=3600)] = 10.0

    def __post_init__(self) -> None:
        _check_host(self.host)
