"""The scene: frames, and the truth about each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from .backdrop import draw_backdrop
from .behaviour import Motion, passer_by, plan_crowd
from .camera import Camera
from .figure import Figure
from .furniture import Furniture, Stand

_NOISE_SD, _NOISE_ROWS = 1.5, 256

_Cast = list[tuple[int, Figure, int]]  # id, figure and the figure's row, from far to near


@dataclass(frozen=True)
class Truth:
    """The people at least partly in one frame, from far to near, as parallel arrays.

    Angles are measured from the line to the camera: 0 faces it and +90 faces image-right.
    """

    t: float
    id: np.ndarray
    box: np.ndarray  # (N, 4) left, top, width, height; round what is in the frame
    head: np.ndarray  # (N, 4) without a cap's peak or loose hair; not cut at the edges
    yaw_deg: np.ndarray
    walk_deg: np.ndarray  # for someone standing, the way their path goes on
    speed_mps: np.ndarray
    ground_m: np.ndarray  # (N, 2) right and forward from the point under the camera
    head_visible: np.ndarray  # wholly in the frame, and at most half covered


class Street:
    """A square with passers-by. The seed picks the people; the place never changes.

    The shops are 18.6 m ahead and every path crosses the ground 9 to 16 m ahead, so another
    camera should keep that part in view.
    """

    stands: tuple[Stand, ...] = ()

    def __init__(
        self,
        seed: int,
        seconds: float,
        fps: float = 10.0,
        size: tuple[int, int] = (960, 540),
        height_m: float = 5.0,
        tilt_deg: float = 19.0,
        hfov_deg: float = 48.0,
    ):
        if min(seconds, fps, height_m, *size) <= 0 or not 0 < hfov_deg < 180:
            raise ValueError("seconds, fps, size and height_m must be positive, hfov_deg 0 to 180")
        self.seed, self.seconds, self.fps, self.size = seed, seconds, fps, size
        self.height_m, self.tilt_deg, self.hfov_deg = height_m, tilt_deg, hfov_deg
        self._camera = Camera(size, height_m, tilt_deg, hfov_deg)
        self._crowd = self._plan(np.random.default_rng([seed, 0]))

    def _plan(self, rng: np.random.Generator) -> list[Motion]:
        return plan_crowd(rng, self.seconds, lambda: passer_by(rng, self._camera))

    def __len__(self) -> int:
        """The number of frames."""
        return math.ceil(round(self.seconds * self.fps, 6))

    def truth(self) -> Iterator[Truth]:
        """Each frame's truth, without the cost of drawing."""
        return (self._truth(t, cast) for t, cast in self._casts())

    def frames(self) -> Iterator[tuple[np.ndarray, Truth]]:
        """Each frame as a new BGR image, with its truth."""
        backdrop = draw_backdrop(self._camera)
        furniture = Furniture(self.stands, self._camera, backdrop)
        width, height = self.size
        rng = np.random.default_rng([self.seed, 1])
        # Fresh noise would cost more than the drawing, so frames take windows of one tall sheet.
        noise = np.rint(rng.normal(0, _NOISE_SD, (height + _NOISE_ROWS, width, 3)))
        brighter, darker = (np.maximum(n, 0).astype(np.uint8) for n in (noise, -noise))
        for t, cast in self._casts():
            image = backdrop.copy()
            for _, figure, row in cast:
                with furniture.hiding(image, figure.ground_m[row], figure.bounds[row]):
                    figure.draw_shadow(image, row)
            for _, figure, row in cast:
                with furniture.hiding(image, figure.ground_m[row], figure.bounds[row]):
                    figure.draw(image, row)
            top = rng.integers(_NOISE_ROWS)
            cv2.add(image, brighter[top : top + height], image)
            cv2.subtract(image, darker[top : top + height], image)
            yield image, self._truth(t, cast)

    def write(self, path: str | Path) -> list[Truth]:
        """Write an MPEG-4 video and return its frames' truth."""
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), self.fps, self.size)
        if not writer.isOpened():
            raise OSError(f"cannot write {path}: choose a .mp4 name in a writable folder")
        truths = []
        try:
            for image, truth in self.frames():
                writer.write(image)
                truths.append(truth)
        finally:
            writer.release()
        return truths

    def _casts(self) -> Iterator[tuple[float, _Cast]]:
        times = np.arange(len(self)) / self.fps
        spans = [np.searchsorted(times, motion.t[[0, -1]]).tolist() for motion in self._crowd]
        figures: dict[int, Figure] = {}  # only those on stage, so long scenes stay small
        for frame, t in enumerate(times.tolist()):
            cast = []
            for person, (first, stop) in enumerate(spans):
                if first == frame < stop:
                    rng = np.random.default_rng([self.seed, 2, person])
                    motion = self._crowd[person].at(times[first:stop])
                    figures[person] = Figure(rng, self._camera, motion)
                if first <= frame < stop:
                    cast.append((person, figures[person], frame - first))
                elif frame == stop:
                    figures.pop(person, None)
            yield t, sorted(cast, key=lambda entry: -entry[1].range_m[entry[2]])

    def _truth(self, t: float, cast: _Cast) -> Truth:
        def gather(name: str, *shape: int) -> np.ndarray:
            return np.array([getattr(f, name)[row] for _, f, row in cast]).reshape(-1, *shape)

        corner = np.tile(self.size, 2)
        box, head = np.clip(gather("bounds", 4), 0, corner), gather("head_bounds", 4)
        opacity = gather("opacity")
        seen = (box[:, 2:] > box[:, :2]).all(1) & (opacity > 0.2)
        cover = _overlap(head, head) + _overlap(head, gather("trunk_bounds", 4))
        covered = np.triu(cover, 1).sum(1) > 0.5  # later in the cast is nearer
        visible = ((head >= 0) & (head <= corner)).all(1) & ~covered & (opacity > 0.5)
        return Truth(
            t=t,
            id=np.array([person for person, _, _ in cast], np.int64)[seen],
            box=np.hstack([box[:, :2], box[:, 2:] - box[:, :2]])[seen],
            head=np.hstack([head[:, :2], head[:, 2:] - head[:, :2]])[seen],
            yaw_deg=gather("yaw_deg")[seen],
            walk_deg=gather("walk_deg")[seen],
            speed_mps=np.array([f.motion.speed_mps[row] for _, f, row in cast])[seen],
            ground_m=gather("ground_m", 2)[seen],
            head_visible=visible[seen],
        )


def _overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The fraction of each of the bounds `a` that each of `b` covers."""
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    return np.maximum(sides, 0).prod(-1) / (a[:, 2:] - a[:, :2]).prod(-1)[:, None]
