"""What `run` streams and `report` reads; None is a value that is not known. docs/running.md and
docs/attention.md explain each field.

Bounds are checked when a record is decoded. A field that was added after the first release has a
default, which is what it means in the records of that release.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

SEQ_BITS = 40

Seconds = Annotated[float, Meta(ge=0, le=1e10)]
Count = Annotated[int, Meta(ge=0, le=10**10)]
Metres = Annotated[float, Meta(ge=-1e9, le=1e9)]
Box = tuple[float, float, float, float]
Place = tuple[Metres, Metres]  # on the floor from under the camera: right, and along its axis
Line = tuple[Place, Place]
PathPoint = tuple[Metres, Metres, Seconds, float | None]  # x, y, time there, heading_deg if sure
Condition = Literal["ok", "no_camera", "grey", "moved", "geometry"]
Finder = Literal["scene", "general"]  # the bundle's own finder, or the general detector
Method = Literal["walking", "keypoints", "coarse", "fine"]


class Record(msgspec.Struct, kw_only=True, tag_field="type", gc=False):
    """`run` and `seq` together name a record. The daemon fills them in as it sends."""

    run: Annotated[str, Meta(min_length=1)] = ""
    seq: Annotated[int, Meta(ge=0, lt=1 << SEQ_BITS)] = 0
    bundle: str | None = None


class Person(msgspec.Struct, gc=False):
    id: int
    box: Box
    head: Box
    yaw_deg: float | None = None
    heading_deg: float | None = None
    confidence: float | None = None
    interval_deg: float | None = None
    walk_deg: float | None = None
    speed_mps: float | None = None
    method: Method | None = None
    pitch_deg: float | None = None
    distance_m: float | None = None  # from the lens, by the size of the head


class Frame(Record, tag="frame"):
    frame: int
    t: float
    people: list[Person]
    unjudged: tuple[str, ...] = ()  # the targets at which a look would not be noticed just now


class Event(Record, kw_only=True):
    """A record that is worth keeping. Its maker gives `t`, `time` (UTC) and `clock_synced`."""

    t: Annotated[float, Meta(ge=-1e10, le=1e10)]
    time: str
    clock_synced: bool
    site: str = ""
    camera: str = ""
    config_revision: str = ""
    footage: str | None = None  # a stored video's `footage_id`; None for a live camera


class State(Event, tag="state"):
    """The camera's condition has changed."""

    state: Condition
    detail: str


class Look(Event, tag="look"):
    id: int
    target: str
    phase: Literal["start", "end"]
    duration_s: Seconds | None = None  # None at the start


class Visit(Event, tag="visit"):
    """Sent once the tracker has given a person up; `time` is then."""

    id: int
    dwell_s: Seconds
    attention_s: dict[str, Seconds]
    zones_s: dict[str, Seconds]
    judged: bool  # whether a look at a target would have been noticed
    set_aside: Literal["staff", "too_long"] | None = None
    path: list[PathPoint] = field(default_factory=list)
    tracks: list[int] = field(default_factory=list)  # `id`, after any on which they were lost
    # The targets for which this visit is an impression, and whether it was judged for each.
    targets: dict[str, bool] | None = None
    finder: Finder = "general"


class Summary(Event, tag="summary", kw_only=True):
    """The visits that ended in the `interval_s` from `time`, for one target or, with none, all."""

    target: str | None = None
    interval_s: Annotated[float, Meta(ge=0, le=86400)]
    observed_s: Seconds
    impressions: Count
    judged: Count
    watchers: Count
    conversion: float | None = None  # watchers over judged
    dwell_s: Seconds  # added up over watchers, like attention_s
    attention_s: Seconds
    set_aside: Count
    timezone: str
    floor_m: Line | None = None  # the target's line
    judged_s: Seconds = 0.0  # the part of observed_s in which looks could be judged
    # Only where `target` is None: the visits that entered each zone, and their time in it.
    zone_visits: dict[str, Count] = field(default_factory=dict)
    zones_s: dict[str, Seconds] = field(default_factory=dict)
    # How people were counted. Two summaries can be compared if these and `bundle` are equal.
    finder: Finder = "general"
    rule: int = 1  # the version of the counting rule
    settings: str | None = None  # a digest of the settings that bear on every target's counts
    shape: str | None = None  # a digest of this target and its zone, or of all targets


def json_line(record: Record) -> bytes:
    return msgspec.json.encode(record) + b"\n"
