"""What every detector gives the tracker."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from scenegaze.geometry.boxes import NO_BOXES
from scenegaze.vision.background import Background

START_SCORE = 0.5  # a weaker detection can continue a track, but not start one
MAX_PEOPLE = 500  # in one frame


class Detections(NamedTuple):
    box: np.ndarray  # (N, 4)
    score: np.ndarray  # (N,) from 0 to 1
    head: np.ndarray | None = None  # (N, 4), from a detector that finds heads too

    def take(self, rows: np.ndarray) -> "Detections":
        head = None if self.head is None else self.head[rows]
        return Detections(self.box[rows], self.score[rows], head)


NOBODY = Detections(NO_BOXES, np.empty(0))


class Detector(Protocol):
    name: str  # stored in bundles and recordings, because boxes differ between detectors

    @property
    def interval_s(self) -> float:
        """How often it is worth running."""

    @property
    def background_s(self) -> float:
        """How old the background's comparison may be when it runs."""

    def detect(
        self, t: float, frame: np.ndarray, background: Background, expected: np.ndarray
    ) -> Detections:
        """The people in `frame`. `expected` is where the tracker thinks that its people are."""


@runtime_checkable
class PeopleSearch(Detector, Protocol):
    """A detector that needs no background."""

    def find_people(
        self, picture: np.ndarray, zoom: float = ..., least_score: float = ...
    ) -> Detections:
        """In all of any picture, enlarged by `zoom`. It leaves no trace on `detect`."""
