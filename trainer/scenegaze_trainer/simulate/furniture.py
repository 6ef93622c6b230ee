"""Panels and shelves that stand on the floor, and hide what is behind them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import cv2
import numpy as np

from .camera import Camera

_PX_PER_M = 60


@dataclass(frozen=True)
class Line:
    """On the floor. Its front is to the right of the way from `a` to `b`."""

    a: tuple[float, float]
    b: tuple[float, float]

    @property
    def length_m(self) -> float:
        return float(np.linalg.norm(np.subtract(self.b, self.a)))

    def at(self, share: float, out_m: float = 0.0) -> np.ndarray:
        """The point that share of the way along, and that far in front."""
        x, y = np.subtract(self.b, self.a)
        return self.a + share * np.array([x, y]) + out_m * np.array([y, -x]) / self.length_m

    def out_m(self, ground_m: np.ndarray) -> np.ndarray:
        return (ground_m - self.a) @ (self.at(0, 1) - self.a)

    def distance_m(self, ground_m: np.ndarray) -> np.ndarray:
        along = np.subtract(self.b, self.a)
        share = np.clip((ground_m - self.a) @ along / (along @ along), 0, 1)
        return np.linalg.norm(self.a + share[..., None] * along - ground_m, axis=-1)


@dataclass(frozen=True)
class Stand:
    line: Line
    height_m: float


def _face(rng: np.random.Generator, stand: Stand) -> np.ndarray:
    """Rows of goods in a wooden frame."""
    height, width = round(stand.height_m * _PX_PER_M), round(stand.line.length_m * _PX_PER_M)
    face = np.full((height, width, 3), (70, 96, 128), np.uint8)
    for y in range(5, height - 18, 21):
        for x in range(4, width - 12, 12):
            face[y + rng.integers(6) : y + 17, x : x + 10] = rng.uniform(70, 220, 3)
    return face


class Furniture:
    """Paints the stands, which are listed from far to near, into the backdrop."""

    def __init__(self, stands: Sequence[Stand], camera: Camera, backdrop: np.ndarray) -> None:
        rng, size = np.random.default_rng(0), backdrop.shape[1::-1]
        self._covers: list[tuple[Line, np.ndarray]] = []
        for stand in stands:
            face, a, b, top = _face(rng, stand), stand.line.a, stand.line.b, stand.height_m
            corners = camera.project(np.array([(*a, top), (*b, top), (*b, 0), (*a, 0)])) - 0.5
            flat = np.multiply([(0, 0), (1, 0), (1, 1), (0, 1)], face.shape[1::-1]) - 0.5
            warp = cv2.getPerspectiveTransform(flat.astype(np.float32), corners.astype(np.float32))
            cover = cv2.warpPerspective(np.ones(face.shape[:2], np.uint8), warp, size) > 0
            painted = cv2.warpPerspective(face, warp, size, borderMode=cv2.BORDER_REPLICATE)
            backdrop[cover] = painted[cover]
            self._covers.append((stand.line, cover))

    @contextmanager
    def hiding(self, image: np.ndarray, ground_m: np.ndarray, bounds: np.ndarray) -> Iterator[None]:
        """Takes back whatever is drawn, near `bounds`, over the stands in front of this place."""
        reach = (bounds[3] - bounds[1]) * np.array([-0.3, -0.3, 0.3, 0.3])  # as far as a shadow
        left, top, right, bottom = np.maximum(bounds + reach, 0).astype(int)
        window = np.s_[top:bottom, left:right]
        covers = [
            cover[window]
            for line, cover in self._covers
            if line.out_m(ground_m) * line.out_m(np.zeros(2)) < 0
        ]
        before = image[window].copy() if covers else image
        yield
        for cover in covers:
            np.copyto(image[window], before, where=cover[..., None])
