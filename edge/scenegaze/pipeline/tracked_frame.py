"""One frame's people, once they are tracked and before their directions are known."""

from dataclasses import dataclass

import numpy as np

from scenegaze.geometry.calibration import Samples
from scenegaze.view.lighting import ViewSample
from scenegaze.vision.crop import crops_in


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
    evidence: np.ndarray | None = None  # (N, 32) the keypoint model's log-likelihoods
    asked: np.ndarray | None = None  # whether that model has seen each person of late
    by_finder: bool = False  # whether the scene's finder found these people
    waited_s: float = 0.0  # for later frames

    @property
    def heads(self) -> np.ndarray:
        """The part of each crop that the forest reads."""
        return crops_in(self.crops)

    def samples(self) -> Samples:
        """The boxes that were really detected and whose motion is known."""
        everyone = Samples(self.id, np.full(len(self.id), self.t), self.box, self.rate)
        return everyone.take(self.found & ~np.isnan(self.rate[:, 0]))
