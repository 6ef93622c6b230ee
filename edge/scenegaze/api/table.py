"""The table with a row for each person and frame. docs/analyze.md explains its columns."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from scenegaze.records import Box, Frame, Method

_BATCH_ROWS = 10_000  # that are held as Python objects, which take five times an array's memory


class Row(NamedTuple):
    """One person in one frame. None is a value that is not known."""

    frame: int
    t: float
    id: int
    yaw_deg: float | None
    heading_deg: float | None
    pitch_deg: float | None
    confidence: float | None
    interval_deg: float | None
    walk_deg: float | None
    speed_mps: float | None
    distance_m: float | None
    left: float
    top: float
    width: float
    height: float
    head_left: float
    head_top: float
    head_width: float
    head_height: float
    method: Method | None
    looking_at: str | None

    @property
    def box(self) -> Box:
        return self.left, self.top, self.width, self.height

    @property
    def head(self) -> Box:
        return self.head_left, self.head_top, self.head_width, self.head_height


_NOT_FLOATS = {"frame": np.int64, "id": np.int64, "method": object, "looking_at": object}
_DTYPE = np.dtype([(name, _NOT_FLOATS.get(name, float)) for name in Row._fields])


def rows_of(record: Frame, looking: Mapping[int, str]) -> list[Row]:
    """`looking` is the target of each person who is looking at one."""
    return [
        Row(
            record.frame,
            record.t,
            person.id,
            person.yaw_deg,
            person.heading_deg,
            person.pitch_deg,
            person.confidence,
            person.interval_deg,
            person.walk_deg,
            person.speed_mps,
            person.distance_m,
            *person.box,
            *person.head,
            person.method,
            looking.get(person.id),
        )
        for person in record.people
    ]


def as_columns(rows: Iterable[Row]) -> dict[str, np.ndarray]:
    """A number that is not known is NaN."""
    unread, batches = iter(rows), [np.empty(0, _DTYPE)]
    while batch := list(islice(unread, _BATCH_ROWS)):
        batches.append(np.array(batch, _DTYPE))
    return {name: np.concatenate([batch[name] for batch in batches]) for name in Row._fields}
