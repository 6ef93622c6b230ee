"""The targets as lines on the floor, and who faces them."""

import math
from collections.abc import Sequence

import numpy as np

from scenegaze.attention._facing import facing
from scenegaze.base.errors import require
from scenegaze.coarse.priors import Priors
from scenegaze.config.shapes import Target, side_of
from scenegaze.geometry.angles import WALKING_MPS
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.records import Line

# The eyes make up some of a turn, so a head may point beside what is looked at: by the lesser of
# these. The second keeps a small, far target from claiming everyone who faces its side of the room.
MARGIN_DEG, MARGIN_M = 22.0, 1.5
GLANCING_DEG = 30.0  # seen more nearly edge-on, a display shows nothing
_GLANCING = math.sin(math.radians(GLANCING_DEG))
_PULL = 1.8  # the chain pulls toward the path on every frame, so more than the habit is divided out
_RAREST = 0.03  # of the habit's peak: directions that walkers hardly take are not boosted further


class Targets:
    """Where one camera puts the targets. Those that are not on its floor are in `problems`."""

    def __init__(self, targets: Sequence[Target], camera: Camera, size: tuple[int, int]) -> None:
        self.camera, self.size = camera, size
        self.floor_m: dict[str, Line] = {}
        self.problems: dict[str, str] = {}
        habit = Priors.load().steady_state()
        self._habit = (habit + _RAREST * habit.max()) ** _PULL
        self._lines = np.full((len(targets), 6), np.nan)
        for target, line in zip(targets, self._lines, strict=True):
            if not target.ground:
                continue
            ends = camera.floor(np.multiply(target.ground, size), size)
            if np.isnan(ends).any():
                self.problems[f"target {target.name}"] = (
                    f"target {target.name!r} is at or above the horizon; its ground must be the "
                    "line on the floor under it, with y counted down from the picture's top"
                )
                continue
            # The picture's y runs toward the camera and the floor's away, so sides change sign.
            side = -np.sign(side_of(target.ground, target.front)) if target.front else 0
            line[:] = *ends.ravel(), side, target.range_m
            a, b = ends.round(2).tolist()
            self.floor_m[target.name] = tuple(a), tuple(b)

    def facing(self, result: FrameResult) -> list[list[float | None]]:
        """For each person and target, how much of the posterior lies in the angle that it spans.

        0 is no more than a blind guess would put there, and 1 is all. So a direction that is not
        known scores 0, even where a window fills half the person's view. That walkers mostly look
        ahead is divided out first, or heading for a target would pass for looking at it, and a
        glance to the side would be missed. Of targets that compete, the less likely are lowered.
        """
        walk_deg = [
            p.walk_deg if p.walk_deg is not None and (p.speed_mps or 0) > WALKING_MPS else math.nan
            for p in result.record.people
        ]
        people = result.place_m, result.posterior, result.origin_deg, walk_deg
        return facing(*people, self._habit, self._lines, MARGIN_DEG, MARGIN_M, _GLANCING)


def require_on_floor(targets: Sequence[Target], camera: Camera, size: tuple[int, int]) -> None:
    problems = list(Targets(targets, camera, size).problems.values())
    require(not problems, "".join(problems[:1]))
