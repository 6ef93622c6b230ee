"""The records about the audience. docs/attention.md explains each field.

Places are (x, y) in metres on the floor from under the camera: right, and along its axis.
"""

from typing import Literal

from msgspec import field

from scenegaze.records import Event

Place = tuple[float, float]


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
