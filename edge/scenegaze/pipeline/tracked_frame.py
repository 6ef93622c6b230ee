"""One frame's people, once they are tracked and before their directions are known."""

from dataclasses import dataclass

import numpy as np

from scenegaze.geometry.calibration import Samples
from scenegaze.view.lighting import ViewSample
from scenegaze.vision.crop import CROP_SIDE


@dataclass(frozen=True, eq=False)
class TrackedFrame:
    """The arrays have a row for each person, in rising order of id."""

    index: int
    t: float
    size: tuple[int, int]
    id: np.ndarray
    box: np.ndarray
    rate: np.ndarray  # (N, 4) of the box's numbers, in pixels a second; NaN while unknown
    found: np.ndarray  # False if the detector missed them the last time that it looked
    head: np.ndarray
    visible: np.ndarray  # False while the head is hidden
    crops: np.ndarray
    face_deg: dict[int, float]  # by id: the fine yaws that are fit to learn from
    grey: bool
    sample: ViewSample | None  # about once a second
    picture: np.ndarray | None  # if it was asked for

    @property
    def heads(self) -> np.ndarray:
        """The part of each crop that the forest reads."""
        margin = (self.crops.shape[1] - CROP_SIDE) // 2
        return self.crops[:, margin : margin + CROP_SIDE, margin : margin + CROP_SIDE]

    def samples(self) -> Samples:
        """The boxes that were really detected and whose motion is known."""
        everyone = Samples(self.id, np.full(len(self.id), self.t), self.box, self.rate)
        return everyone.take(self.found & ~np.isnan(self.rate[:, 0]))
