"""All that is known of one frame once its directions are final."""

import math
from dataclasses import dataclass, field

import numpy as np

from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.tracked_frame import TrackedFrame
from scenegaze.records import Condition, Finder, Frame


@dataclass(frozen=True, eq=False)
class FrameResult:
    """The arrays have a row for each of `record.people`, in rising order of id.

    judged: whether directions rest on appearance, in a view that can be trusted.
    place_m: (N, 2) on the floor from under the camera: right, and along its axis.
    found, visible: whether the person was really detected, and their head not hidden.
    posterior: (N, 32) chances of `heading_deg` being `origin_deg + BIN_CENTRES_DEG`; all alike
        where nothing is known.
    steady_state: (32,) how walkers' heads lie about their path, as the filter assumed. It is the
        same array for as long as the bundle is.
    face_pitch_deg: by id, of those whose face is being followed; 0 if its pitch is not known.
    least_face_px: a face that is this tall would be followed; infinite if none would.
    """

    record: Frame
    size: tuple[int, int]
    camera: Camera
    condition: Condition
    judged: bool
    id: np.ndarray
    box: np.ndarray
    found: np.ndarray
    visible: np.ndarray
    posterior: np.ndarray
    origin_deg: np.ndarray
    place_m: np.ndarray
    steady_state: np.ndarray
    picture: np.ndarray | None = None
    detail: str = ""  # of a condition other than "ok"
    blind: bool = False  # the picture is black, and nobody has been found since it went so
    to_record: TrackedFrame | None = None  # with [record] on, while the camera is in place
    finder: Finder = "general"  # which one found these people
    face_pitch_deg: dict[int, float] = field(default_factory=dict)
    least_face_px: float = math.inf
