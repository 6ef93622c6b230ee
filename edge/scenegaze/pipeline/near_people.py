"""People who stand too near for the floor to place them: their head's size gives their distance."""

from collections.abc import Mapping

import numpy as np

from scenegaze.config.schema import CameraConfig
from scenegaze.fine.near_faces import Near
from scenegaze.formats.bundle import Bundle
from scenegaze.geometry.camera import Camera

_HEAD_M, _FACE_M = 0.23, 0.19  # an adult's heights: chin to crown, and of a face detector's box
_OVERHEAD_M = 2.5  # from this height, a head's place in the picture tells how far away it is
_FITTED_SAMPLES = 60  # of whole people; with fewer, a calibration is mostly its prior


def is_overhead(camera: Camera, given: CameraConfig, bundle: Bundle | None) -> bool:
    """Whether the config or the bundle tells that this camera looks down on people's heads."""
    fit = bundle.calibration if bundle else None
    fitted = fit and fit.camera == camera and fit.samples >= _FITTED_SAMPLES
    return bool(fitted or given.height_m or given.floor_m) and camera.height_m >= _OVERHEAD_M


def head_distances_m(
    camera: Camera,
    size: tuple[int, int],
    ids: np.ndarray,
    head: np.ndarray,
    faces: Mapping[int, Near],
) -> np.ndarray:
    """(N,) from the lens. A face is measured, so it serves before a head's box, which is not."""
    left, top, width, height = head.T
    metres_per_px = _HEAD_M / height
    for row, track in enumerate(ids.tolist() if faces else ()):
        if (near := faces.get(track)) and near.face_px:
            metres_per_px[row] = _FACE_M / near.face_px
    rays = camera.rays(left + width / 2, top + height / 2, size)
    return metres_per_px * np.sqrt((rays * rays).sum(1))
