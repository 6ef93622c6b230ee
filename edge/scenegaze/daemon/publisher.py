"""Numbers and labels each record, and gives it to the sinks."""

import logging
import os
from collections import deque
from collections.abc import Iterable

from scenegaze.base.clock import Clock, utc_text
from scenegaze.config.schema import Config
from scenegaze.daemon import systemd
from scenegaze.records import Condition, Event, Record, State, Visit
from scenegaze.sinks.fanout import Sinks

log = logging.getLogger(__name__)

_RECENT_VISITS = 500


class Publisher:
    """`footage` is a stored source's id, and None for a camera. Call `label` before `send`.

    condition, detail: the camera's state as the records have told it; None until they have.
    reader_left: whether stdout has been closed.
    """

    def __init__(self, sinks: Sinks, clock: Clock, footage: str | None) -> None:
        self.sinks, self.clock, self._footage = sinks, clock, footage
        self.run_id, self._seq = os.urandom(6).hex(), 0
        self.condition: Condition | None = "ok" if footage else None  # a file tells only of trouble
        self.detail, self.reader_left = "", False
        self.recent_visits: deque[Visit] = deque(maxlen=_RECENT_VISITS)

    def label(self, config: Config, bundle_id: str | None) -> None:
        """What the events from now on were made with."""
        self._config, self._revision, self._bundle_id = config, config.revision, bundle_id

    def send(self, records: Iterable[Record]) -> None:
        for record in records:
            record.run, record.seq, self._seq = self.run_id, self._seq, self._seq + 1
            if isinstance(record, Event):
                record.site, record.camera = self._config.site, self._config.camera_name
                record.bundle, record.config_revision = self._bundle_id, self._revision
                record.footage = self._footage
                if isinstance(record, Visit):
                    self.recent_visits.append(record)
            try:
                self.sinks.send(record)
            except BrokenPipeError:  # the other sinks still get the rest
                self.reader_left = True

    def announce(self, t: float, condition: Condition, detail: str, logged: bool = True) -> None:
        """Sends a `state` record if the condition has changed."""
        if logged and detail != self.detail and (detail or self.condition):
            log.warning("%s", detail or "the camera is well")
        self.detail = detail
        if condition != self.condition:
            self.condition, clock = condition, self.clock
            systemd.notify(f"STATUS={condition}")
            time = utc_text(clock.unix(t))
            self.send(
                [State(condition, detail, t=round(t, 3), time=time, clock_synced=clock.synced)]
            )
