"""What `run` streams. docs/running.md explains each field; None is a value that is not known."""

from typing import Literal

import msgspec

Box = tuple[float, float, float, float]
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


def json_line(record: Record) -> bytes:
    return msgspec.json.encode(record) + b"\n"
