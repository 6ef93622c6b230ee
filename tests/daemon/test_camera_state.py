"""The states that a camera passes through, frame by frame and with no waiting."""

from dataclasses import replace
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest

from builders import output, refusal, write_video
from footage import pictures, turned_by
from running import frames_of
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import CameraConfig, Config
from scenegaze.config.source import PictureConfig
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.camera_choice import CameraChoice
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenes import SIZE, walkers


class Live:
    """A live camera's pipeline, which is shown one picture a second."""

    def __init__(self, **settings):
        self.loaded = load_models(Config(lag_s=0, **{"detector": "motion", **settings}))
        self.pipeline, self._t = Pipeline(self.loaded, live=True), 0

    def show(self, frames):
        timed = [(self._t + k, frame) for k, frame in enumerate(frames)]
        self._t += len(frames)
        return list(self.pipeline.run(timed))


def conditions(results):
    return [condition for condition, _ in groupby(result.condition for result in results)]


@pytest.mark.parametrize("turn_deg", [90, 180])
def test_a_turned_camera_says_what_to_set_and_is_well_once_it_is_set(shared, tmp_path, turn_deg):
    upright = pictures(shared, "pets")
    camera = Live(detector="onnx", model_dir=str(shared / "models"), state_dir=str(tmp_path))
    last = camera.show([turned_by(frame, 360 - turn_deg) for frame in upright[:8]])[-1]
    assert (last.condition, last.blind, last.judged) == ("geometry", True, False)
    assert f"rotate_deg = {turn_deg} " in last.detail
    with pytest.raises(ScenegazeError, match="rotate_deg"):
        camera.pipeline.camera_state.confirm()
    mended = Config(detector="motion", state_dir=str(tmp_path), picture=PictureConfig(turn_deg))
    camera.pipeline.swap(replace(camera.loaded, config=mended))
    assert conditions(camera.show(upright)) == ["ok"]


def test_a_picture_that_turns_later_is_no_move_and_needs_no_confirming(shared, tmp_path):
    upright, camera = pictures(shared, "mall"), Live(state_dir=str(tmp_path))
    camera.show(upright[:6])
    results = camera.show([turned_by(frame, 180) for frame in upright])
    assert conditions(results)[-1:] == ["geometry"] and "moved" not in conditions(results)
    assert "rotate_deg = 180" in results[-1].detail
    assert conditions(Live(state_dir=str(tmp_path)).show(upright)) == ["ok"]


@pytest.mark.parametrize("turn_deg", [90, 180, 270])
def test_a_turned_file_is_refused_with_a_bundle(street, tmp_path, turn_deg):
    frames = [turned_by(frame, 360 - turn_deg) for frame in frames_of(street / "short.mp4")[:12]]
    said = refusal(
        "run", write_video(tmp_path / "a.mp4", frames), "--bundle", street / "street.gaze"
    )
    assert f"rotate_deg = {turn_deg} " in said


def test_a_turned_file_is_refused_without_one_unless_the_user_vouches(shared):
    frames = list(enumerate(turned_by(frame, 180) for frame in pictures(shared, "pets")))
    with pytest.raises(ScenegazeError, match="upside down; set rotate_deg = 180"):
        list(Pipeline(load_models(Config(detector="motion"))).run(frames))
    vouched = Config(detector="motion", camera=CameraConfig(upright=True))
    assert conditions(Pipeline(load_models(vouched)).run(frames)) == ["ok"]


@pytest.mark.parametrize(("level", "condition"), [(0, "grey"), (200, "no_camera")])
def test_a_covered_lens_is_never_ok_or_observed(shared, level, condition):
    scene, camera = pictures(shared, "pets")[:4], Live(camera=CameraConfig(monochrome=True))
    camera.show(scene)
    covered = camera.show([np.full_like(scene[0], level)] * 5)
    assert {(result.condition, result.blind) for result in covered} == {(condition, True)}
    assert {(result.condition, result.blind) for result in camera.show(scene)} == {("ok", False)}


def test_a_blocked_view_is_not_observed(shared):
    scene, camera = pictures(shared, "pets")[:6], Live()
    camera.show(scene)
    poster = np.resize(pictures(shared, "aisle")[0][:, :768], scene[0].shape)
    last = camera.show([poster] * 18)[-1]
    assert (last.condition, last.blind) == ("moved", True)


def test_crowds_are_no_move(shared):
    for clip in ("mall", "corridor"):
        assert conditions(Live().show(pictures(shared, clip, 45))) == ["ok"]


def test_a_night_with_a_red_clock_is_not_judged(street, tmp_path):
    frames = [frame[..., [1, 1, 1]].copy() for frame in frames_of(street / "short.mp4")[:40]]
    for frame in frames:
        frame[10:30, 10:300:3] = 0, 0, 255
    found = output(write_video(tmp_path / "a.mp4", frames), "--bundle", street / "street.gaze")
    assert [record["state"] for record in found if record["type"] == "state"] == ["grey"]


def test_people_who_are_not_upright_are_forgotten_once_upright_ones_have_passed():
    choice, clock = CameraChoice(CameraConfig(), None), iter(range(10**6))
    good = walkers(Camera(3, 25, 70), people=150)[0]
    squat = good._replace(box=good.box[:, [0, 1, 3, 3]])

    def problems(samples):
        for track in np.unique(samples.track):
            part = samples.take(samples.track == track)
            tracked = SimpleNamespace(t=next(clock), size=SIZE, samples=lambda part=part: part)
            choice.camera(tracked, learn=True)
            yield choice.problem

    assert [bool(text) for text, _ in groupby(problems(squat))] == [False, True]
    later = good._replace(track=good.track + 1000)
    assert [bool(text) for text, _ in groupby(problems(later))] == [True, False]
