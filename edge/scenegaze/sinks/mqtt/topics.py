"""MQTT's names for this camera, and the retained messages that hold its present state."""

import hashlib
from pathlib import Path
from urllib.parse import quote

import msgspec

from scenegaze.base import board_id
from scenegaze.config.schema import Config
from scenegaze.records import Frame, Look, Record, State, Summary

UNKNOWN = b"None"  # Home Assistant's word for it


def level(name: str) -> str:
    """A user's name as one level of a topic. Letters of any script stay, and the rest is
    percent-encoded, so that two names never give the same level."""
    return "".join(c if c.isalnum() else quote(c, safe="") for c in name)


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:12]


class Topics(msgspec.Struct, frozen=True):
    id: str
    base: str

    @classmethod
    def of(cls, config: Config) -> "Topics":
        """With a state_dir the id outlasts new names and a new source, and so do the entities."""
        assert config.mqtt
        prefix = config.mqtt.topic_prefix
        if config.mqtt.id:
            return cls(config.mqtt.id, f"{prefix}/{config.mqtt.id}")
        camera: object = config.site, config.camera_name, (config.source or "").rpartition("@")[2]
        if config.state_dir:
            camera = str(Path(config.state_dir).resolve())
        identity = digest(board_id.identity(), camera)
        return cls(identity, f"{prefix}/{level(config.camera_name)}-{identity}")

    def __getitem__(self, leaf: str) -> str:
        return f"{self.base}/{leaf}"

    def of_target(self, target: str | None, leaf: str) -> str:
        """With no target, the topic for the whole view."""
        return self[leaf if target is None else f"target/{level(target)}/{leaf}"]


class _Totals(msgspec.Struct):
    """A summary for dashboards: what could not be counted is unknown, and never zero."""

    time: str = ""
    interval_s: float | None = None
    observed_s: float | None = None
    impressions: int | None = None
    watchers: int | None = None
    conversion_percent: float | None = None
    attention_s: float | None = None
    dwell_s: float | None = None


def _totals(summary: Summary) -> _Totals:
    totals = _Totals(summary.time, summary.interval_s, summary.observed_s)
    if summary.observed_s or summary.impressions:
        totals.impressions = summary.impressions
        if summary.judged or (summary.judged_s and not summary.impressions):
            totals.watchers = summary.watchers
            totals.attention_s, totals.dwell_s = summary.attention_s, summary.dwell_s
    if summary.conversion is not None:
        totals.conversion_percent = round(100 * summary.conversion, 1)
    return totals


class Present:
    """The camera's state, as the records so far leave it."""

    def __init__(self) -> None:
        self._condition: str | None = None
        self._people: int | None = None
        self._unjudged: tuple[str, ...] = ()
        self._looking: dict[str, set[int]] = {}
        self._totals: dict[str | None, bytes] = {}

    def configure(self, config: Config) -> None:
        names, blank = [target.name for target in config.target], msgspec.json.encode(_Totals())
        self._looking = {name: self._looking.get(name, set()) for name in names}
        self._totals = {name: self._totals.get(name, blank) for name in (None, *names)}

    def update(self, record: Record) -> bool:
        """Whether the state may have changed."""
        if isinstance(record, Frame):
            before = self._condition, self._people, self._unjudged
            # A file's run says nothing while all is well.
            self._condition, self._people = self._condition or "ok", len(record.people)
            self._unjudged = record.unjudged
            return before != (self._condition, self._people, self._unjudged)
        if isinstance(record, State):
            self._condition = record.state
        elif isinstance(record, Look) and record.target in self._looking:
            people = self._looking[record.target]
            (people.add if record.phase == "start" else people.discard)(record.id)
        elif isinstance(record, Summary) and record.target in self._totals:
            self._totals[record.target] = msgspec.json.encode(_totals(record))
        else:
            return False
        return True

    def messages(self, topics: Topics) -> dict[str, bytes]:
        sees = self._people is not None and self._condition != "no_camera"
        found = {
            topics["camera"]: self._condition.encode() if self._condition else UNKNOWN,
            topics["people"]: str(self._people).encode() if sees else UNKNOWN,
        }
        for name, people in self._looking.items():
            count = watched = UNKNOWN
            if sees and name not in self._unjudged:
                count, watched = b"%d" % len(people), b"ON" if people else b"OFF"
            found[topics.of_target(name, "looking")] = count
            found[topics.of_target(name, "watched")] = watched
        for target, totals in self._totals.items():
            found[topics.of_target(target, "totals")] = totals
        return found
