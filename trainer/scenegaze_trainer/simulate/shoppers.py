"""The street with two displays, and passers-by of whom some are scripted to look at one."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from .backdrop import ALONG, OUTWARD, WALL_ORIGIN
from .behaviour import (
    NECK_LIMIT,
    NO_STOP,
    RAMP_S,
    Motion,
    Tries,
    arc_m,
    crossing,
    draw_pace,
    glances,
    plan_crowd,
    travel,
    turned,
    wander,
)
from .furniture import Line, Stand
from .looks import Script, off_path, scripted, strays
from .street import Street

_NEAR_M = 0.8, 4.5  # how far from a display people are when they look at it
_TRIES = 400


def along_wall(along_m: float, out_m: float = 0.0) -> tuple[float, float]:
    x, y = WALL_ORIGIN + along_m * ALONG + out_m * OUTWARD
    return float(x), float(y)


class Shoppers(Street):
    """`looking` is the share of people who look: half of them stop, and half glance in passing.

    The rest behave as on any `Street`, but their heads never rest on a display. The window is
    looked at with one's back to the camera, and the poster in profile.
    """

    displays: Mapping[str, Line] = MappingProxyType(
        {
            "window": Line(along_wall(-4.4), along_wall(-2.0)),
            "poster": Line((4.0, 13.0), (4.6, 11.8)),
        }
    )
    stands: tuple[Stand, ...] = (Stand(displays["poster"], 1.9),)
    quiet = 1.0  # stretches the time between arrivals

    def __init__(self, seed: int, seconds: float, looking: float = 0.45, **view: Any) -> None:
        self.looking = looking
        super().__init__(seed, seconds, **view)

    def targets(self) -> list[dict[str, Any]]:
        """The displays, as the config's [[target]] tables."""

        def fractions(point: np.ndarray) -> list[float]:
            return (self._camera.project(np.append(point, 0)) / self.size).round(4).tolist()

        return [
            {
                "name": name,
                "ground": [fractions(line.at(0)), fractions(line.at(1))],
                "front": fractions(line.at(0.5, 1)),
            }
            for name, line in self.displays.items()
        ]

    def attention_s(self) -> dict[int, dict[str, float]]:
        """The seconds for which each person, by `Truth.id`, is scripted to look at each display."""
        return {person: motion.attention_s for person, motion in enumerate(self._crowd)}

    def clear_of_displays(self, margin_deg: float) -> set[int]:
        """The people whose heads never rest within that angle of a display."""
        crowd, margin = enumerate(self._crowd), np.radians(margin_deg)
        return {person for person, m in crowd if not strays(m, self.displays, [], margin)}

    def _plan(self, rng: np.random.Generator) -> list[Motion]:
        crowd = plan_crowd(rng, self.seconds, lambda: self._tries(rng), self.quiet)
        # Nobody is left in view at the end, with their look cut short or still to come.
        return [motion for motion in crowd if motion.t[-1] < self.seconds]

    def _tries(self, rng: np.random.Generator) -> Tries:
        looks, stops = rng.random() < self.looking, rng.random()
        name = str(rng.choice(list(self.displays)))
        for _ in range(_TRIES):
            route = self._route(rng)
            if any(stand.line.distance_m(route).min() < 0.6 for stand in self.stands):
                continue
            if not looks:
                motion, scripts = wander(rng, route, stops < 0.4), []
            elif plan := _look(rng, route, name, self.displays[name], stops < 0.5):
                motion, scripts = scripted(rng, plan[0], self.displays, [plan[1]]), [plan[1]]
            else:
                continue
            if not strays(motion, self.displays, scripts):
                yield motion

    def _route(self, rng: np.random.Generator) -> np.ndarray:
        """Across the square, or along the shops."""
        if rng.random() < 0.7:
            return crossing(rng, self._camera)
        a, b = [along_wall(along_m, rng.uniform(1.2, 4)) for along_m in rng.permutation([-10, 11])]
        return np.linspace(a, b, 400)


def _look(
    rng: np.random.Generator, route: np.ndarray, name: str, line: Line, stops: bool
) -> tuple[Motion, Script] | None:
    """None if the route gives no good view of the display."""
    pace = draw_pace(rng)
    motion = travel(route, pace, [])
    distance_m, out_m = line.distance_m(motion.ground_m), line.out_m(motion.ground_m)
    good = (out_m > _NEAR_M[0]) & (out_m > 0.6 * distance_m) & (distance_m < _NEAR_M[1])
    good &= (motion.walked_m > 2) & (motion.walked_m < arc_m(route)[-1] - 2)
    if not stops:
        good &= np.abs(off_path(line.at(0.5), motion)) < NECK_LIMIT + 0.2
    times, length_s = motion.t[good], rng.uniform(2, 7) if stops else rng.uniform(1.2, 2.5)
    if not len(times) or (not stops and times[-1] - times[0] < length_s):
        return None
    if stops:
        start_s = rng.choice(times) + RAMP_S / 2
        motion = travel(route, pace, [(start_s, start_s + length_s + 0.5)])
    else:
        start_s = rng.uniform(times[0], times[-1] - length_s)
    motion = turned(motion, glances(rng, motion.t, NO_STOP))
    return motion, Script(name, start_s, start_s + length_s)
