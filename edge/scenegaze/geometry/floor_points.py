"""Calibrates the camera from four or more measured points on the floor."""

from collections.abc import Mapping

import numpy as np

from scenegaze.base.errors import require
from scenegaze.geometry.camera import Camera
from scenegaze.geometry.camera_fit import CameraFit

_MAX_MISFIT = 0.08


def camera_from_floor(
    image: np.ndarray, metres: np.ndarray, size: tuple[int, int], given: Mapping[str, float]
) -> Camera:
    """`image` is (N, 2) fractions of the frame. `metres` are the same points along any two axes
    at right angles: only the distances between them count."""
    a, b = np.triu_indices(len(metres), 1)
    wanted = np.linalg.norm(metres[a] - metres[b], axis=1)
    spans = np.linalg.svd(metres - metres.mean(0), compute_uv=False)
    require(
        wanted.min() > 0.05 and spans[1] > 0.05 * spans[0],
        "the points of camera.floor_m coincide or lie on a line; spread them over the floor",
    )

    def misfit(camera: Camera) -> np.ndarray:
        rays = camera.rays(image[:, 0] * size[0], image[:, 1] * size[1], size)
        drop = np.maximum(-rays[:, 2], 1e-3 * np.linalg.norm(rays, axis=1))
        floor = rays[:, :2] * (camera.height_m / drop)[:, None]
        return np.log(np.linalg.norm(floor[a] - floor[b], axis=1) / wanted + 1e-9)

    # Each distance is good to about 1%: as many loose measurements, so that none is an outlier.
    fit = CameraFit(lambda camera, _: misfit(camera) / 0.3, np.full(len(a), 900), given)
    camera = fit.best().camera
    require(
        np.abs(misfit(camera)).max() < _MAX_MISFIT,
        "no camera fits camera.floor_image and camera.floor_m; check that they list the same "
        "points in the same order, and that the other [camera] values are right",
    )
    return camera
