"""Messages on stderr: without passwords, and too few to wear a card out."""

import logging
import time

from scenegaze.base.redaction import redact

_BURST, _REFILL_S = 30, 60.0


class _Sparing(logging.Filter):
    """Lets a burst of one line's warnings through, and then one a minute."""

    def __init__(self) -> None:
        super().__init__()
        self._free_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        line, now = (record.pathname, record.lineno), time.monotonic()
        free_at = max(self._free_at.get(line, now), now) + _REFILL_S
        if free_at > now + _BURST * _REFILL_S:
            return False
        self._free_at[line] = free_at
        return True


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def handler() -> logging.Handler:
    made = logging.StreamHandler()
    made.setFormatter(_Redacting("scenegaze: %(message)s"))
    made.addFilter(_Sparing())
    return made
