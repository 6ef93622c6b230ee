"""Gives each record to every sink that the config asks for."""

import sys

from scenegaze.config import Config
from scenegaze.records import Record, json_line


class Sinks:
    def __init__(self, config: Config, live: bool) -> None:
        self.configure(config)

    def configure(self, config: Config) -> None:
        self._stdout = config.stdout

    def send(self, record: Record) -> None:
        if self._stdout:
            sys.stdout.buffer.write(json_line(record))
            sys.stdout.buffer.flush()

    def dropped(self) -> dict[str, int]:
        return {}

    def problems(self) -> dict[str, str]:
        return {}

    def close(self) -> None:
        pass
