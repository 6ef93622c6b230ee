"""Where the targets are, and who faces them."""

import math
from collections.abc import Sequence

import numpy as np

from scenegaze.attention._facing import facing
from scenegaze.attention.screen import Screen, would_show_face
from scenegaze.base.errors import require
from scenegaze.config.shapes import Target, side_of
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.records import Line

# These three were tuned on simulated shoppers.
_PULL = 1.8  # the chain pulls toward the path on every frame, so more than the habit is divided out
_RAREST = 0.03  # of the habit's peak: directions that walkers hardly take are not boosted further
_KNOWN = 0.2  # the confidence from which a direction counts as judged

Scores = dict[str, float]  # by target


class Targets:
    """Where one camera puts the targets. Those that are not on its floor are in `problems`."""

    def __init__(self, targets: Sequence[Target], camera: Camera, size: tuple[int, int]) -> None:
        self.camera, self.size = camera, size
        self.floor_m: dict[str, Line] = {}
        self.problems: dict[str, str] = {}
        self._screens: list[Screen] = []
        lines = {target.name: self._line(target) for target in targets}
        placed = {name: line for name, line in lines.items() if line}
        self._names, self._lines = tuple(placed), np.array([*placed.values()], float)
        self._unplaced = tuple(name for name in lines if name not in placed)
        self._screen_names = tuple(screen.name for screen in self._screens)
        self._steady_state = self._habit = np.empty(0)

    def _line(self, target: Target) -> tuple[float, ...]:
        """The target's row for the kernel; empty if it has no place."""
        if not target.ground:
            self._screens.append(screen := Screen(target))
            return *screen.ends_m[0], *screen.ends_m[1], 1, target.range_m, True
        ends = self.camera.floor(np.multiply(target.ground, self.size), self.size)
        if np.isnan(ends).any():
            self.problems[f"target {target.name}"] = (
                f"target {target.name!r} is at or above the horizon; its ground must be the "
                "line on the floor under it, with y counted down from the picture's top"
            )
            return ()
        a, b = ends.round(2).tolist()
        self.floor_m[target.name] = tuple(a), tuple(b)
        # The picture's y runs toward the camera and the floor's away, so sides change sign.
        side = -np.sign(side_of(target.ground, target.front)) if target.front else 0
        return *ends.ravel(), side, target.range_m, False

    def judged(self, result: FrameResult) -> tuple[str, ...]:
        """The targets at which a look would be noticed on this frame."""
        if result.judged:
            return self._names
        return self._screen_names if result.least_face_px < math.inf else ()

    def judged_people(self, result: FrameResult) -> list[bool]:
        """For each person, whether enough of their direction is known to tell a look from none."""
        people, visible = result.record.people, result.visible.tolist()
        judged = [False] * len(people)
        if result.judged and self._names:
            judged = [
                seen and (p.confidence or 0) >= _KNOWN
                for p, seen in zip(people, visible, strict=True)
            ]
        if self._screens:
            judged = [
                known or p.id in result.face_pitch_deg or (seen and would_show_face(result, p))
                for p, seen, known in zip(people, visible, judged, strict=True)
            ]
        return judged

    def facing(self, result: FrameResult) -> list[Scores | None]:
        """For each person, the targets within whose range they are, on the side that shows, with
        how much of the posterior lies in the angle that each spans. None if there are none.

        0 is no more than a blind guess would put there, and 1 is all. So a direction that is not
        known scores 0, even where a window fills half the person's view. That walkers mostly look
        ahead is divided out first, or heading for a target would pass for looking at it, and a
        glance to the side would be missed. Of targets that compete, the less likely are lowered.
        """
        people = result.record.people
        rows: list[Scores | None] = [None] * len(people)
        if self._names:
            if result.steady_state is not self._steady_state:
                self._steady_state = habit = result.steady_state
                self._habit = (habit + _RAREST * habit.max()) ** _PULL
            directions = result.place_m, result.posterior, result.origin_deg, self._habit
            rows = facing(people, *directions, self._lines, self._names)
        for screen in self._screens:
            for person, scores in zip(people, rows, strict=True):
                if scores and scores.get(screen.name):
                    scores[screen.name] = screen.score(result, person, scores[screen.name])
        if self._unplaced:  # nobody is known to be out of their range
            rows = [dict.fromkeys(self._unplaced, 0.0) | (scores or {}) for scores in rows]
        return rows


def require_on_floor(targets: Sequence[Target], camera: Camera, size: tuple[int, int]) -> None:
    problems = list(Targets(targets, camera, size).problems.values())
    require(not problems, "".join(problems[:1]))
