from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pytest

from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import CameraConfig
from scenegaze.geometry.angles import speed_mps, walk_deg, wrap_deg
from scenegaze.geometry.calibration import calibrate
from scenegaze.geometry.camera import Camera
from scenes import SIZE, project, walkers


@pytest.mark.parametrize(
    ("truth", "reach_m", "hidden"),
    [
        (Camera(7, 17, 40), 35, 0),
        (Camera(1.6, 3, 50), 20, 0),
        (Camera(3, 30, 90, 5, -0.15), 10, 0),
        (Camera(4, 60, 110, 0, -0.2), 8, 0),
        (Camera(4, 30, 80), 10, 0.4),
    ],
)
def test_people_calibrate_the_camera(truth, reach_m, hidden):
    samples, true_deg = walkers(truth, reach_m=reach_m, hidden=hidden)
    camera = calibrate(samples, SIZE, {}).camera
    assert camera.height_m == pytest.approx(truth.height_m, rel=0.08)
    assert camera.hfov_deg == pytest.approx(truth.hfov_deg, rel=0.12)
    assert (camera.tilt_deg, camera.roll_deg) == pytest.approx(
        (truth.tilt_deg, truth.roll_deg), abs=4.5
    )
    velocity = camera.ground(samples.box, samples.rate, SIZE).velocity
    assert np.median(np.abs(wrap_deg(walk_deg(velocity) - true_deg))) < 6
    assert np.median(speed_mps(velocity)) == pytest.approx(1.25, rel=0.08)


def test_doubt_shrinks_with_more_people_and_given_values_hold():
    truth = Camera(5, 20, 55)
    few, many = (calibrate(walkers(truth, n, reach_m=20)[0], SIZE, {}) for n in (5, 150))
    assert few.sd["hfov_deg"] > 2 * many.sd["hfov_deg"]
    assert abs(few.camera.hfov_deg - 55) < 3 * few.sd["hfov_deg"]
    fixed = calibrate(walkers(truth, 20)[0], SIZE, {"height_m": 4.0})
    assert fixed.camera.height_m == 4 and "height_m" not in fixed.sd


def test_a_straight_down_view_is_refused():
    down = SimpleNamespace(**asdict(Camera(4, 0, 100)) | {"tilt_deg": 90})
    with pytest.raises(ScenegazeError, match="straight down"):
        calibrate(walkers(down, reach_m=6)[0], SIZE, {})
    with pytest.raises(ScenegazeError, match="fisheye"):
        CameraConfig(hfov_deg=180)


def test_four_floor_points_give_the_camera():
    truth, floor = Camera(3.2, 33, 78, -4), np.array([[-2, 4], [1.5, 3.5], [3, 9], [-2.5, 8]])
    image = project(np.pad(floor, ((0, 0), (0, 1))), truth) / SIZE
    measured = floor @ [[0.6, 0.8], [0.8, -0.6]] + 10  # along other axes, even mirrored ones
    given = CameraConfig(floor_image=image.tolist(), floor_m=measured.tolist()).given(SIZE)
    assert given == pytest.approx(asdict(truth), rel=0.04, abs=0.1)
    with pytest.raises(ScenegazeError, match="same order"):
        CameraConfig(floor_image=image[[1, 0, 2, 3]].tolist(), floor_m=floor.tolist()).given(SIZE)


@pytest.mark.parametrize("side", [0, 1])
def test_leaving_the_frame_sideways_is_not_walking_away(side):
    camera, whole = Camera(1.6, 0, 60), np.array([[300.0, 250, 200, 470]])
    box = np.array([[0.0, 250, 120, 470]]) if side == 0 else np.array([[1160.0, 250, 120, 470]])
    rate = np.array([[0.0, 0, -300, 0]]) if side == 0 else np.array([[300.0, 0, -300, 0]])
    free = camera.ground(whole, np.array([[300.0, 0, 0, 0]]), SIZE).velocity
    cut = camera.ground(box, rate, SIZE).velocity
    assert speed_mps(cut) < 2.5 * speed_mps(free)
    assert np.sign(cut[0, 0]) == 2 * side - 1


def test_given_values_that_people_contradict_are_reported(caplog):
    samples, _ = walkers(Camera(6, 20, 50), 20, reach_m=25)
    calibrate(samples, SIZE, {"height_m": 6, "tilt_deg": 20, "hfov_deg": 50})
    assert not caplog.text
    calibrate(samples, SIZE, {"height_m": 3, "tilt_deg": 20, "hfov_deg": 50})
    assert "m tall" in caplog.text
