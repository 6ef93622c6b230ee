"""Where people walk and look.

Directions are headings in radians: 0 is back along the camera's axis and +pi/2 is to the right.
They are never wrapped here, so they can be interpolated.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from .backdrop import DOORS, OUTWARD, WALL_ORIGIN
from .camera import Camera

STEP_S = 0.05  # the script's own clock, which no frame rate affects
NECK_LIMIT = np.radians(70)
_PERSONAL_SPACE_M = 0.75
_DOORWAY_M = 0.5
RAMP_S = 0.8  # to come to a halt, and to set off
NO_STOP = np.inf, np.inf


@dataclass(frozen=True)
class Motion:
    """One person's state at times `t`, as parallel arrays."""

    t: np.ndarray
    x_m: np.ndarray
    y_m: np.ndarray
    walked_m: np.ndarray
    speed_mps: np.ndarray
    path: np.ndarray
    body: np.ndarray
    gaze: np.ndarray
    attention_s: dict[str, float] = field(default_factory=dict)  # in all, by display

    def at(self, t: np.ndarray) -> "Motion":
        arrays = {name: v for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        now: dict[str, Any] = {name: np.interp(t, self.t, v) for name, v in arrays.items()}
        return replace(self, **now)

    @property
    def ground_m(self) -> np.ndarray:
        return np.stack([self.x_m, self.y_m], -1)

    @property
    def opacity(self) -> np.ndarray:
        """People fade into the dark of a doorway."""
        return np.clip(1 + (self.ground_m - WALL_ORIGIN) @ OUTWARD / _DOORWAY_M, 0, 1)


Tries = Iterator[Motion]


def _in_view(camera: Camera, ground_m: np.ndarray) -> np.ndarray:
    """Whether any of a generous box round a person standing there could be in the frame."""
    box = np.array([(x, y, z) for x in (-0.6, 0.6) for y in (-0.6, 0.6) for z in (0, 2)])
    pixels = camera.project(np.pad(ground_m, ((0, 0), (0, 1)))[:, None] + box)
    return ((pixels.max(1) > 0) & (pixels.min(1) < camera.size)).all(1)


def crossing(rng: np.random.Generator, camera: Camera) -> np.ndarray:
    """A gentle curve (N, 2) whose ends are out of view or inside a shop."""
    middle = rng.uniform((-3.5, 9.5), (3.5, 15.5))
    # Drawing the direction first, and the exits from it, covers all directions evenly.
    angle = rng.uniform(0, 2 * np.pi)
    ends = []
    for direction in np.array([[1], [-1]]) * (np.sin(angle), -np.cos(angle)):
        ray = middle + np.arange(1, 40, 0.25)[:, None] * direction
        indoors = (ray - WALL_ORIGIN) @ OUTWARD < 0
        last = np.argmax(np.append((indoors | ~_in_view(camera, ray))[:-1], True))
        if indoors[last]:
            door = DOORS[np.linalg.norm(DOORS - ray[last], axis=1).argmin()]
            ends.append((door - _DOORWAY_M * OUTWARD, door + 3 * OUTWARD))
        else:
            handle = (ray[last] + 2 * middle) / 3 + rng.normal(0, 0.9, 2)
            ends.append((ray[last], handle))
    (a, b), (d, c) = ends
    u = np.linspace(0, 1, 400)[:, None]
    return (1 - u) ** 3 * a + 3 * u * (1 - u) ** 2 * b + 3 * u**2 * (1 - u) * c + u**3 * d


def glances(rng: np.random.Generator, t: np.ndarray, stop: tuple[float, float]) -> np.ndarray:
    """The head's angle from the path: holds, joined by smooth turns."""
    held = rng.normal(0, 0.25)
    offset = np.full(len(t), held)
    now = rng.uniform(0, 1)
    while now < t[-1]:
        hold_s = rng.uniform(0.6, 2.0)
        if stop[0] <= now < stop[1] - 2:
            target = rng.uniform(-np.pi, np.pi)
        elif rng.random() < 0.35:
            target = rng.choice([-1, 1]) * rng.uniform(0.55, NECK_LIMIT)
        else:
            target = rng.normal(0, 0.26)
        turn_s = 0.3 + abs(target - held) / np.radians(170)
        u = np.clip((t - now) / turn_s, 0, 1)
        offset += (target - held) * u * u * (3 - 2 * u)
        held, then = target, now + turn_s + hold_s
        # Cut the hold short on stopping, to look round, and again to face forward and set off.
        cues = [cue for cue in (stop[0], stop[1] - 1.0) if now < cue < then]
        now = max(cues[0], now + turn_s) if cues else then
    return offset


def arc_m(route: np.ndarray) -> np.ndarray:
    return np.append(0, np.linalg.norm(np.diff(route, axis=0), axis=1).cumsum())


def travel(route: np.ndarray, pace: float, stops: list[tuple[float, float]]) -> Motion:
    """From time 0, facing along the route, and standing between each stop's two times."""
    arc = arc_m(route)
    t = np.arange(0, arc[-1] / pace + 1 + sum(b - a + RAMP_S for a, b in stops), STEP_S)
    speed = np.full(len(t), pace)
    for a, b in stops:
        speed *= np.interp(t, [a - RAMP_S, a, b, b + RAMP_S], [1, 0, 0, 1])
    walked = (speed.cumsum() - speed / 2 - speed[0] / 2) * STEP_S
    t, speed, walked = (v[walked <= arc[-1]] for v in (t, speed, walked))
    tangent = np.gradient(route, axis=0)
    path = np.interp(walked, arc, np.unwrap(np.arctan2(tangent[:, 0], -tangent[:, 1])))
    x, y = (np.interp(walked, arc, v) for v in route.T)
    return Motion(t, x, y, walked, speed, path, path, path)


def turned(motion: Motion, offset: np.ndarray, neck: np.ndarray | float = NECK_LIMIT) -> Motion:
    """With the head `offset` from the path. The body gives nothing away: it leaves the path only
    by what the neck cannot turn."""
    body = motion.path + offset - np.clip(offset, -neck, neck)
    return replace(motion, body=body, gaze=motion.path + offset)


def draw_pace(rng: np.random.Generator) -> float:
    return float(np.clip(rng.normal(1.3, 0.14), 0.9, 1.7))


def wander(rng: np.random.Generator, route: np.ndarray, stops: bool) -> Motion:
    """A passer-by who looks at nothing in particular, and perhaps stops to look round."""
    pace, stop = draw_pace(rng), NO_STOP
    if stops:
        halt = rng.uniform(0.35, 0.7) * arc_m(route)[-1] / pace
        stop = halt, halt + rng.uniform(3, 10)
    motion = travel(route, pace, [stop] if stops else [])
    return turned(motion, glances(rng, motion.t, stop))


def clearance_m(motion: Motion, others: list[Motion]) -> float:
    gaps = (np.linalg.norm(o.at(motion.t).ground_m - motion.ground_m, axis=1) for o in others)
    return min((gap.min() for gap in gaps), default=np.inf)


def plan_crowd(
    rng: np.random.Generator, seconds: float, cast: Callable[[], Tries], quiet: float = 1.0
) -> list[Motion]:
    """Everyone who sets off within `seconds`; a longer scene begins with the same people.

    `cast` gives the next person's tries, of which the first that bumps into nobody is taken.
    `quiet` stretches the time between arrivals.
    """
    crowd: list[Motion] = []
    start_s = 1.0  # an empty first second gives motion detectors a clean background
    while start_s < seconds:
        others = [other for other in crowd if other.t[-1] > start_s]
        for motion in islice(cast(), 20):
            motion = replace(motion, t=start_s + motion.t)
            if clearance_m(motion, others) > _PERSONAL_SPACE_M:
                crowd.append(motion)
                break
        # Arrivals quicken when the square is quiet, so that short scenes are busy too.
        start_s += quiet * rng.uniform(0.5, 1.5) * (0.8 + 0.45 * len(others))
    return crowd


def passer_by(rng: np.random.Generator, camera: Camera) -> Tries:
    stops = rng.random() < 0.4  # drawn once, or retries would favour those who keep moving
    while True:
        yield wander(rng, crossing(rng, camera), stops)
