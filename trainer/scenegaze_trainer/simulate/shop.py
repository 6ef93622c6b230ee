"""A hard shop: a slow camera, a crowd of browsers, adjacent targets, and shelves in the way."""

from dataclasses import replace
from itertools import islice, pairwise
from types import MappingProxyType
from typing import Any

import numpy as np

from .backdrop import ALONG, OUTWARD, WALL_ORIGIN
from .behaviour import NO_STOP, RAMP_S, Motion, Tries, clearance_m, glances, travel, turned
from .furniture import Line, Stand
from .looks import Script, scripted, strays
from .shoppers import Shoppers, along_wall

_SHELVES_OUT_M = 4.2, 8.0  # from the wall; an aisle runs before each row, and behind the first
_AISLES_OUT_M = (1.0, 3.2), (5.0, 7.2), (8.8, 9.8)
_BAYS_M = -3.4, -1.9, -0.4, 1.1  # three targets side by side, along the far row of shelves
_MIDDLE_M, _AVERTED = -1.15, np.radians(5)
_PRESENT = 20
_BRISK = 0.25  # the share of people who only walk through, and whom a bundle can learn from


class HardShop(Shoppers):
    """About 20 people at a time drift along three aisles at 0.3 to 0.6 m/s, and stop to browse.

    Two rows of shelves hide half the floor, and the legs of everyone who looks at a target.
    """

    displays = MappingProxyType(
        {
            name: Line(along_wall(a, _SHELVES_OUT_M[0]), along_wall(b, _SHELVES_OUT_M[0]))
            for name, (a, b) in zip(("tea", "coffee", "cocoa"), pairwise(_BAYS_M), strict=True)
        }
    )
    stands = tuple(
        Stand(Line(along_wall(-5.5, out_m), along_wall(3.5, out_m)), 1.15)
        for out_m in _SHELVES_OUT_M
    )

    def __init__(self, seed: int, seconds: float, fps: float = 3.0, **view: Any) -> None:
        super().__init__(seed, seconds, looking=0.6, fps=fps, **view)

    def _plan(self, rng: np.random.Generator) -> list[Motion]:
        crowd: list[Motion] = []
        for start_s in np.arange(1, self.seconds, 1.0):
            others = [other for other in crowd if other.t[-1] > start_s]
            if len(others) < _PRESENT + 9:  # about nine are out of view, at the aisles' ends
                tries = [replace(m, t=start_s + m.t) for m in islice(self._tries(rng), 6)]
                crowd += sorted(tries, key=lambda motion: clearance_m(motion, others))[-1:]
        return [motion for motion in crowd if motion.t[-1] < self.seconds]

    def _tries(self, rng: np.random.Generator) -> Tries:
        brisk, aisle = rng.random() < _BRISK, rng.choice(3, p=[0.3, 0.5, 0.2])
        looks = aisle == 1 and not brisk and rng.random() < self.looking
        for _ in range(200):
            way = rng.choice([-1, 1])
            along_m = way * np.linspace(-10, 10, 400)
            out_m = np.interp(
                along_m, np.linspace(-10, 10, 5), rng.uniform(*_AISLES_OUT_M[aisle], 5)
            )
            route = WALL_ORIGIN + np.outer(along_m, ALONG) + np.outer(out_m, OUTWARD)
            pace = rng.uniform(0.9, 1.3) if brisk else rng.uniform(0.3, 0.6)
            stops: list[tuple[float, float]] = []
            scripts, lost_s = [], 0.0
            for at_m in way * np.sort(way * rng.uniform(-5, 3, 0 if brisk else rng.integers(1, 4))):
                start_s = (10 + way * at_m) / pace + lost_s + RAMP_S / 2
                if stops and start_s < stops[-1][1] + 3:
                    continue
                stops.append((start_s, start_s + rng.uniform(3, 8)))
                lost_s += stops[-1][1] - start_s + RAMP_S
                if looks and _BAYS_M[0] - 0.5 < at_m < _BAYS_M[-1] + 0.5:
                    bay = np.searchsorted(_BAYS_M[1:-1], at_m + rng.normal(0, 0.5))
                    scripts.append(Script(list(self.displays)[bay], start_s, stops[-1][1] - 0.5))
            if looks and not scripts:
                continue
            motion = travel(route, pace, stops)
            offset = glances(rng, motion.t, NO_STOP)
            if aisle:  # unless scripted to, those in front of the targets look at other shelves
                passing = np.interp(np.abs(motion.walked_m - 10 - way * _MIDDLE_M), [7, 9], [1, 0])
                offset += passing * (-way * (np.abs(offset) + _AVERTED) - offset)
            motion = scripted(rng, turned(motion, offset), self.displays, scripts)
            if not strays(motion, self.displays, scripts):
                yield motion
