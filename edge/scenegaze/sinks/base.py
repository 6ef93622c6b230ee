"""What every sink offers."""

import logging

from scenegaze.base.redaction import redact
from scenegaze.config.schema import Config
from scenegaze.records import Record

log = logging.getLogger(__name__)


class Sink:
    """Opening a sink may raise. It starts at its first `configure`, once the sink that it
    replaces has closed."""

    def configure(self, config: Config) -> None:
        """Applies the settings that need no reopening. It never raises."""

    def send(self, record: Record, line: bytes) -> None:
        """`line` is the record as a line of JSON."""
        raise NotImplementedError

    def close(self, deadline: float) -> None:
        """Delivers what it can by `deadline`, a time.monotonic()."""

    def dropped(self) -> int:
        return 0

    def problem(self) -> str:
        return ""


class Trouble:
    """A lasting problem, which is logged when it changes rather than at each try."""

    def __init__(self, part: str) -> None:
        self._part, self.text = part, ""

    def set(self, text: str) -> None:
        text, before = redact(text), self.text
        self.text = text
        if text != before:
            log.warning("%s: %s", self._part, text or "working again")
