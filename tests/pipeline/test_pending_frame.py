from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from scenegaze.config.schema import CameraConfig, Config
from scenegaze.fine.near_faces import Near
from scenegaze.fine.temporal import Estimate
from scenegaze.geometry.boxes import legs_cut_off
from scenegaze.geometry.calibration import Calibration
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.near_people import head_distances_m, is_overhead
from scenegaze.pipeline.pipeline import Pipeline

BUNDLE = str(Path(__file__).parents[1] / "data/v1/street.gaze")
SIZE = 1280, 720


def test_results_carry_the_bundles_own_steady_state():
    loaded = load_models(Config(bundle=BUNDLE), new_view=True)
    chain, flat = loaded.bundle.chain, np.full((2, 3, 32), 1 / 96, np.float32)
    chain = replace(chain, motion=replace(chain.motion, start=flat))
    loaded = replace(loaded, bundle=replace(loaded.bundle, chain=chain))
    (result,) = Pipeline(loaded, new_view=True).run([(0.0, np.zeros((72, 128, 3), np.uint8))])
    np.testing.assert_allclose(result.steady_state, 1 / 32)


def test_distance_follows_from_the_heads_size_or_better_the_faces():
    camera, focal_px = Camera(1.7, 0, 90), 640
    # Heads of 0.23 m, 2 m in front of the lens: on its axis, 1.5 m aside, and one in a wrong box.
    height = np.array([1, 1, 0.5]) * 0.23 * focal_px / 2
    x = 640 + np.array([0, 1.5, 0]) * focal_px / 2
    head = np.column_stack([x - height / 2, 360 - height / 2, height, height])
    face = Near(Estimate(0, np.ones(181)), 1, 1, face_px=0.19 * focal_px / 2)
    distances_m = head_distances_m(camera, SIZE, np.array([4, 5, 6]), head, {6: face})
    assert distances_m == pytest.approx([2, 2.5, 2])


def test_legs_are_cut_off_only_at_the_lower_edge():
    chest, short_of_edge = (400, 320, 300, 400), (400, 320, 300, 390)
    whole, behind_counter = (400, 320, 140, 400), (400, 300, 100, 150)
    boxes = np.array([chest, short_of_edge, whole, behind_counter], float)
    assert legs_cut_off(boxes, SIZE).tolist() == [True, True, False, False]


def test_only_a_fitted_or_given_camera_is_known_to_be_overhead():
    bundle, high, low = (
        load_models(Config(bundle=BUNDLE)).bundle,
        Camera(4, 20, 70),
        Camera(2, 5, 70),
    )

    def fitted(camera, samples):
        return replace(bundle, calibration=Calibration(camera, {}, samples))

    assert is_overhead(high, CameraConfig(), fitted(high, 500))
    assert not is_overhead(high, CameraConfig(), fitted(high, 5))
    assert not is_overhead(low, CameraConfig(), fitted(low, 500))
    assert not is_overhead(high, CameraConfig(), None)
    assert is_overhead(high, CameraConfig(height_m=4), None)
