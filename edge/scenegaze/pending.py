"""A frame's people, from when they are seen until each one's direction is final."""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import numpy as np

from scenegaze.angles import BINS, FASTEST_MPS, WALKING_MPS, speed_mps, walk_deg
from scenegaze.boxes import clipped
from scenegaze.chain import summarise
from scenegaze.fine.fusion import Direction, fuse
from scenegaze.fine.near import Near
from scenegaze.moment import Moment
from scenegaze.observer import Sighting
from scenegaze.priors import Priors
from scenegaze.records import Person

USABLE = "ok", "grey"  # the conditions in which paths and faces still give directions
_STIRRING_MPS = 0.3  # below this, the direction of travel is only the box's jitter
_GUESS = 0.13  # a direction picked blindly has a confidence of 0.125

Method = Literal["walking", "coarse", "fine"]


@cache
def _walker(by_day: bool) -> tuple[np.ndarray, float, float]:
    """A walker's head about their path, with its confidence and interval. At night half of it is
    in doubt."""
    path = Priors.load().steady_state()
    p = path / path.sum() if by_day else (path / path.sum() + 1 / BINS) / 2
    _, confidence, interval_deg = summarise(p[None])[0].tolist()
    return p, confidence, interval_deg


@dataclass
class Pending:
    moment: Moment
    rows: dict[int, tuple[int, float]] = field(default_factory=dict)  # by id: row and bearing
    waiting: set[int] = field(default_factory=set)  # for their coarse direction
    coarse: dict[int, Direction] = field(default_factory=dict)

    def describe(self, seen: Sighting, steady: bool) -> np.ndarray:
        """Adds the people to the record, and returns their velocities, which need a steady view."""
        moment = self.moment
        known = ~np.isnan(seen.rate[:, :1]) & steady
        ground = moment.camera.ground(seen.box, np.where(known, seen.rate, 0), seen.size)
        known &= speed_mps(ground.velocity)[:, None] < FASTEST_MPS
        velocity, moment.place_m = ground.velocity * known, ground.place_m
        numbers = [clipped(box, seen.size).round(1) for box in (seen.box, seen.head)]
        numbers += [known, ground.bearing_deg, walk_deg(velocity).round(1), speed_mps(velocity)]
        rows = np.column_stack(numbers).tolist()
        for i, (track, row) in enumerate(zip(seen.id.tolist(), rows, strict=True)):
            person = Person(track, tuple(row[:4]), tuple(row[4:8]))
            moment.record.people.append(person)
            measured, bearing, direction, speed = row[8:]
            if measured:
                person.speed_mps = round(speed, 2)
                person.walk_deg = direction if speed > _STIRRING_MPS else None
            self.rows[track] = i, bearing
            if moment.judged:
                self.waiting.add(track)
            elif speed > WALKING_MPS:
                p, *sureness = _walker(moment.condition == "ok")
                self.coarse[track] = Direction(direction, p, direction, *sureness)
        return velocity

    def finish(self, faces: dict[int, Near]) -> Moment:
        moment = self.moment
        for track, (row, bearing_deg) in self.rows.items():
            direction, person = self.coarse.get(track), moment.record.people[row]
            method: Method = "coarse" if moment.judged else "walking"
            # Even if the view is in doubt: someone who stands this close hides much of it.
            if moment.condition in USABLE and (near := faces.get(track)):
                known = direction if direction and direction.confidence > _GUESS else None
                method = "fine" if near.share >= 0.5 or not known else method
                direction = fuse(near, known)
            if direction:
                origin_deg, moment.posterior[row], yaw_deg, confidence, interval_deg = direction
                moment.origin_deg[row] = origin_deg - bearing_deg
                if confidence > _GUESS:
                    person.yaw_deg, person.method = round(yaw_deg, 1) + 0.0, method
                    person.heading_deg = round(math.remainder(yaw_deg - bearing_deg, 360), 1)
                    person.confidence = round(confidence, 3)
                    person.interval_deg = round(interval_deg, 1)
        return moment
