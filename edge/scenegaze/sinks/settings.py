"""The config's tables for sinks and metrics."""

from msgspec import Struct

from scenegaze.setting_types import FilePath


class FilesConfig(Struct, frozen=True):
    folder: FilePath


class SocketConfig(Struct, frozen=True):
    pass


class MqttConfig(Struct, frozen=True):
    host: str


class EventsConfig(Struct, frozen=True):
    pass


class MetricsConfig(Struct, frozen=True):
    pass
