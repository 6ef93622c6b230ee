import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from builders import random_bundle
from networks import random_head_network
from posts import place
from scenegaze import ScenegazeError
from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.base.packing import pack
from scenegaze.coarse.chain import shipped_motion
from scenegaze.coarse.priors import Priors
from scenegaze.config.schema import CameraConfig, Config
from scenegaze.config.shapes import Target
from scenegaze.config.vision import KeypointsConfig
from scenegaze.geometry.angles import wrap_deg
from scenegaze.pipeline.keypoint_help import KeypointHelp
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.pipeline.tracking_stage import GivenPeople
from scenegaze.records import Look
from scenegaze.vision.downloads import MOVENET
from scenegaze.vision.keypoints import KeypointModel, Reading
from scenegaze.vision.tracker import Tracked
from scenegaze_trainer.chain.transitions import build_motion, quickened

FRAME = cv2.resize(place(1), (640, 480))


class SureModel:
    """Notes the x of each head that it is asked about."""

    def __init__(self, yaw_deg=0.0):
        self.yaw_deg, self.asked = yaw_deg, []

    def read(self, picture, x, y, head_px, mirrored=False):
        self.asked.append(round(x))
        return Reading(self.yaw_deg, 4)


def standing(xs, head_px=20):
    x, yes = np.array(xs, float)[:, None], np.ones(len(xs), bool)
    head = x * (1, 0, 0, 0) + np.reshape(head_px, (-1, 1)) * (-0.5, 0, 1, 1) + (0, 100, 0, 0)
    return Tracked(np.arange(len(xs)), x * (1, 0, 0, 0) + (-10, 100, 20, 60), yes, yes, head)


def asked_about(people, seconds=20, fps=10, calls_per_s=4, targets=(), sure=(), hidden=()):
    model = SureModel()
    helper = KeypointHelp(model, calls_per_s, targets, live=False)
    helper.note(dict.fromkeys(sure, 0.9))
    for k in range(seconds * fps):
        helper.evidence(k / fps, FRAME, people, ~np.isin(people.id, hidden))
    return model.asked


@pytest.mark.parametrize("fps", [2, 7, 30])
@pytest.mark.parametrize("calls_per_s", [1, 10])
def test_the_budget_is_in_seconds_of_footage(fps, calls_per_s):
    asked = asked_about(standing(range(50, 600, 50)), 20, fps, calls_per_s)
    assert 0.85 * 20 * calls_per_s <= len(asked) <= 20.5 * calls_per_s + 1


def test_everyone_has_a_turn_on_the_smallest_budget():
    asked = asked_about(standing(range(50, 600, 50)), 23, 5, calls_per_s=1)
    assert min(asked.count(x) for x in range(50, 600, 50)) == 2


def test_one_person_does_not_use_up_the_budget():
    assert len(asked_about(standing([100]), calls_per_s=10)) == 50


def test_those_near_a_target_come_first_and_the_sure_hidden_and_tiny_never():
    window = Target("window", ((0.9, 0.3), (0.98, 0.3)), (0.9, 0.5))
    people = standing([50, 100, 150, 200, 600], head_px=[20, 20, 20, 8, 20])
    asked = asked_about(people, calls_per_s=2, targets=[window], sure=[1], hidden=[2])
    assert asked[0] == 600 and set(asked) == {50, 600}
    assert asked.count(600) > 1.5 * asked.count(50)


@pytest.mark.parametrize(("live", "least", "most"), [(False, 200, 205), (True, 20, 40)])
def test_a_slow_machine_asks_less_of_a_camera_but_not_of_a_file(monkeypatch, live, least, most):
    model, people = SureModel(), standing(range(50, 600, 50))
    monkeypatch.setattr(
        "scenegaze.pipeline.keypoint_help.perf_counter", lambda: 0.25 * len(model.asked)
    )
    helper = KeypointHelp(model, 10, (), live)
    for k in range(200):
        helper.evidence(k / 10, FRAME, people, people.found)
    assert least <= len(model.asked) <= most


@pytest.mark.parametrize(("yaw_deg", "looks"), [(0, 1), (180, 0)])
def test_someone_who_stands_and_looks_is_counted_with_no_bundle(yaw_deg, looks):
    window = Target("window", ((0.2, 0.9), (0.8, 0.9)), (0.5, 0.6))
    camera = CameraConfig(height_m=3, tilt_deg=25, hfov_deg=60, upright=True)
    config = Config(detector="motion", camera=camera, target=(window,))
    pipeline = Pipeline(replace(load_models(config), keypoints=SureModel(yaw_deg)))
    given = GivenPeople(np.array([1]), np.array([[295.0, 120, 50, 180]]))
    results = [r for k in range(50) for r in pipeline.push(k / 5, FRAME, given=given)]
    (person,) = results[-1].record.people
    assert person.method == "keypoints" and abs(wrap_deg(person.yaw_deg - yaw_deg)) < 10
    counter = AttentionCounter(config, Clock(0, True))
    events = [event for result in results for event in counter.update(result)]
    assert sum(isinstance(e, Look) and e.phase == "start" for e in events) == looks


def test_the_shipped_motion_is_what_its_tool_writes():
    shipped, made = shipped_motion(), build_motion(quickened(Priors.load()))
    assert len(pack(shipped)) == len(pack(made))
    for name, table in vars(made).items():
        np.testing.assert_allclose(getattr(shipped, name), table, rtol=1e-3, atol=1e-6)


def test_the_real_model_gives_a_video_the_same_directions_each_time(shared):
    config = Config(model_dir=str(shared / "models"), camera=CameraConfig(upright=True))
    capture = cv2.VideoCapture(str(shared / "data/mall/video.mp4"))
    frames = [(k / 2, capture.read()[1]) for k in range(4)]
    first, second = (
        [result.record for result in Pipeline(load_models(config)).run(frames)] for _ in range(2)
    )
    assert first == second
    assert sum(person.method == "keypoints" for person in first[-1].people) >= 3


def test_the_keypoint_model_is_loaded_only_without_a_head_network(tmp_path, motion):
    (tmp_path / MOVENET.name).write_bytes(b"cut short")
    config = Config(detector="motion", model_dir=str(tmp_path), bundle=str(tmp_path / "b.gaze"))
    random_bundle(motion).save(config.bundle)
    with pytest.raises(ScenegazeError, match=r"damaged.*models fetch"):
        load_models(config)
    off = Config(detector="motion", model_dir=str(tmp_path), keypoints=KeypointsConfig(None, 0))
    assert load_models(off).keypoints is None
    replace(random_bundle(motion), head_network=random_head_network()).save(config.bundle)
    assert load_models(config).keypoints is None


def test_a_users_own_model_serves_in_place_of_the_pinned_one(shared, tmp_path):
    own = shutil.copy(shared / "models" / MOVENET.name, tmp_path / "own.tflite")
    assert load_models(Config(detector="motion")).keypoints is None
    model = load_models(Config(detector="motion", keypoints=KeypointsConfig(str(own)))).keypoints
    pinned = KeypointModel(KeypointsConfig(), shared / "models")
    for head in (300, 200, 20), (-50, 900, 0.0), (0, 0, 1e6):
        assert model.read(FRAME, *head) == pinned.read(FRAME, *head)


@pytest.mark.parametrize("content", [None, b"", b"no model" * 40])
def test_a_users_missing_or_damaged_model_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "own.tflite").write_bytes(content)
    with pytest.raises((ScenegazeError, FileNotFoundError), match=r"own\.tflite"):
        KeypointModel(KeypointsConfig(str(tmp_path / "own.tflite")), tmp_path)
