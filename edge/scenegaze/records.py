"""What `run` streams. docs/running.md explains each field; None is a value that is not known."""

import msgspec

Box = tuple[float, float, float, float]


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


class Frame(msgspec.Struct, tag_field="type", tag="frame"):
    frame: int
    t: float
    people: list[Person]


def json_line(record: Frame) -> bytes:
    return msgspec.json.encode(record) + b"\n"
