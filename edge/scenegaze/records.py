"""What `run` streams; None is a value that is not known. docs/running.md and docs/attention.md
explain each field."""

from typing import Literal

import msgspec
from msgspec import field

Box = tuple[float, float, float, float]
Place = tuple[float, float]  # metres on the floor from under the camera: right, and along its axis
Condition = Literal["ok", "no_camera", "grey", "moved", "geometry"]


class Record(msgspec.Struct, kw_only=True, tag_field="type"):
    """`run` and `seq` together name a record. The daemon fills them in as it sends."""

    run: str = ""
    seq: int = 0
    bundle: str | None = None


class Person(msgspec.Struct):
    id: int
    box: Box
    head: Box
    yaw_deg: float | None = None
    heading_deg: float | None = None
    confidence: float | None = None
    interval_deg: float | None = None
    walk_deg: float | None = None
    speed_mps: float | None = None
    method: Literal["walking", "coarse", "fine"] | None = None
    pitch_deg: float | None = None


class Frame(Record, tag="frame"):
    frame: int
    t: float
    people: list[Person]


class Event(Record, kw_only=True):
    """A record that is worth keeping. Its maker gives `t`, `time` (UTC) and `clock_synced`."""

    t: float
    time: str
    clock_synced: bool
    site: str = ""
    camera: str = ""
    config_revision: str = ""


class State(Event, tag="state"):
    """The camera's condition has changed."""

    state: Condition
    detail: str


class Look(Event, tag="look"):
    id: int
    target: str
    phase: Literal["start", "end"]
    duration_s: float | None  # None at the start


class Visit(Event, tag="visit"):
    """Sent once a track is over, about 3 s after it was last seen; `time` is then."""

    id: int
    dwell_s: float
    attention_s: dict[str, float]
    zones_s: dict[str, float]
    judged: bool  # whether their direction could be judged
    set_aside: Literal["staff", "too_long"] | None
    # Samples along the way: x, y, the seconds each stands for, and heading_deg if it was sure.
    path: list[tuple[float, float, float, float | None]]
    tracks: list[int] = field(default_factory=list)  # `id`, after any on which they were lost


class Summary(Event, tag="summary"):
    """The visits that ended in the `interval_s` from `time`, for one target or, with none, all."""

    target: str | None
    interval_s: float
    observed_s: float
    impressions: int
    judged: int
    watchers: int
    conversion: float | None  # watchers over judged
    dwell_s: float  # added up over watchers, like attention_s
    attention_s: float
    set_aside: int
    timezone: str
    floor_m: tuple[Place, Place] | None  # the target's line
    judged_s: float = 0.0  # the part of observed_s in which directions could be judged
    # Only where `target` is None: the visits that entered each zone, and their time in it.
    zone_visits: dict[str, int] = field(default_factory=dict)
    zones_s: dict[str, float] = field(default_factory=dict)


def json_line(record: Record) -> bytes:
    return msgspec.json.encode(record) + b"\n"
