"""Moved, grey and the wrong shape: on real footage for the judgement, and through `run`."""

import itertools

import cv2
import numpy as np
import pytest

from builders import PATIENT_TOML, command, output, write_video
from running import Daemon, HttpCamera, frames_of
from scenegaze.formats import recording
from scenegaze.geometry.boxes import NO_BOXES
from scenegaze.pipeline.tracking_stage import TrackingSettings, TrackingStage
from scenegaze.view.aim import Aim
from scenegaze.view.monitor import ViewMonitor
from scenegaze.vision.detector import Detections
from streams import fill, small_disk


def turned(right=0.0, down=0.0, roll_deg=0.0, zoom=1.0):
    def change(frame):
        size = np.array(frame.shape[1::-1])
        matrix = cv2.getRotationMatrix2D(size / 2, roll_deg, zoom)
        matrix[:, 2] += size * (right, down)
        return cv2.warpAffine(frame, matrix, size, borderMode=cv2.BORDER_REFLECT)

    return change


def new_display(frame):
    frame = frame.copy()
    height, width = frame.shape[:2]
    part = frame[height // 6 : 4 * height // 5, width // 6 : 5 * width // 6]
    goods = np.random.default_rng(1).integers(0, 255, (9, 9, 3), np.uint8)
    part[:] = cv2.resize(goods, part.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return frame


def lights_off(frame):
    noise = np.random.default_rng(0).normal(0, 3, frame.shape)
    return (frame * 0.05 + noise).clip(0, 255).astype(np.uint8)


def infrared(frame):
    return cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def floodlit(frame):
    """Infrared from the camera's own lamp, under which things reflect otherwise than by day."""
    y, x = np.indices(frame.shape[:2])
    lamp = 1.5 * np.exp(-(((x - 200) / 110) ** 2) - ((y - 230) / 70) ** 2)
    light = cv2.GaussianBlur(frame @ np.array([-0.5, 1.2, 0.2]), (0, 0), 1.2) * lamp + 14
    light += np.random.default_rng(0).normal(0, 4, light.shape)
    return cv2.cvtColor(light.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)


def night_lights(frame):
    lit = (np.random.default_rng(0).random((7, 10)) > 0.6).astype(np.float32)
    pools = cv2.resize(lit, frame.shape[1::-1], interpolation=cv2.INTER_NEAREST)[..., None]
    return (frame * 0.04 + pools * (frame * 0.15 + (30, 60, 80)) + 14).astype(np.uint8)


def van(left):
    paint = np.random.default_rng(2).integers(0, 255, (20, 20, 3), np.uint8)
    side = cv2.resize(paint, (220, 260), interpolation=cv2.INTER_NEAREST)
    return lambda frame: np.hstack([frame[:, :left], side, frame[:, left + 220 :]])


def same(frame):
    return frame


def elsewhere(frame):
    return frame[::-1].copy()  # mirrored, so that no turn gives the view back


class Nobody:
    name, interval_s, background_s = "nobody", 0.4, 0.0

    def detect(self, *_):
        return Detections(NO_BOXES, np.empty(0))


@pytest.fixture(scope="module", params=["pets/video.avi", "indoor/video.mp4"])
def footage(request, shared):
    capture = cv2.VideoCapture(str(shared / "data" / request.param))
    return [cv2.resize(capture.read()[1], (400, 260)) for _ in range(200)][::4]


def watched(footage, *changes, path=None):
    """The monitor after 15 s of the footage under each change in turn."""
    tracking, monitor = TrackingStage(TrackingSettings(Nobody())), ViewMonitor(path)
    monitor.use(None)
    for k in range(30 * len(changes)):
        for tracked in tracking.push(k / 2, changes[k // 30](footage[k % len(footage)])):
            if tracked.sample:
                monitor.update(tracked.sample, tracked.box, "door")
    return monitor


@pytest.mark.parametrize(
    "knock", [turned(0.03), turned(down=0.05), turned(0.3), turned(roll_deg=4), turned(zoom=1.2)]
)
def test_a_knock_lasts_over_a_restart_until_it_is_confirmed(footage, knock, tmp_path):
    path = tmp_path / "view"
    assert watched(footage, same, knock, same, path=path).aim.has_moved
    monitor = watched(footage, knock, path=path)
    assert monitor.aim.has_moved
    monitor.confirm()
    assert monitor.aim is watched(footage, knock, path=path).aim is Aim.IN_PLACE


@pytest.mark.parametrize("change", [new_display, lights_off, infrared, turned(0.005)])
def test_a_display_the_lights_or_a_sway_is_no_move(footage, change, tmp_path):
    assert watched(footage, same, change, change, same).aim is Aim.IN_PLACE
    watched(footage, same, path=tmp_path / "view")
    assert watched(footage, change, path=tmp_path / "view").aim is Aim.IN_PLACE


def test_a_knock_while_switched_off_is_noticed(footage, tmp_path):
    watched(footage, same, path=tmp_path / "view")
    assert watched(footage, turned(0.06), path=tmp_path / "view").aim.has_moved


def test_a_knock_is_remembered_on_a_full_disk(footage, tmp_path):
    with small_disk(tmp_path, 1) as disk:
        watched(footage, same, path=disk / "view")
        fill(disk)
        assert watched(footage, same, turned(0.03), path=disk / "view").aim.has_moved
        assert watched(footage, turned(0.03), path=disk / "view").aim.has_moved


def test_a_blocked_view_recovers_by_itself(footage):
    assert watched(footage, same, elsewhere).aim is Aim.BLOCKED
    assert watched(footage, same, elsewhere, same).aim is Aim.IN_PLACE


def test_a_van_that_parks_and_rolls_on_is_no_knock_but_a_knock_beside_it_is(footage):
    assert watched(footage, same, van(0), van(16), same).aim is Aim.IN_PLACE
    assert watched(footage, same, van(0), same, turned(0.03), same).aim.has_moved


def test_a_storm_is_no_knock_but_a_knock_in_it_is(footage):
    sways = itertools.cycle([0.03] * 3 + [0] * 3 + [-0.03] * 12 + [0] * 4 + [0.04] * 8)
    storm, knock = lambda frame: turned(next(sways))(frame), turned(0.03)
    assert watched(footage, same, storm, storm, same).aim is Aim.IN_PLACE
    assert watched(footage, same, storm, knock, knock, knock).aim.has_moved


def test_a_camera_that_was_set_up_at_night_knows_its_view_by_day(footage, tmp_path):
    assert watched(footage, floodlit, same, path=tmp_path / "view").aim is Aim.IN_PLACE
    assert watched(footage, turned(0.06), path=tmp_path / "view").aim.has_moved


def test_a_restart_under_the_night_lights_is_no_move(footage, tmp_path):
    watched(footage, same, path=tmp_path / "view")
    assert watched(footage, night_lights, path=tmp_path / "view").aim is Aim.IN_PLACE


def people(records, start_s, end_s):
    frames = [r for r in records if r["type"] == "frame" and start_s <= r["t"] < end_s]
    found = [person for r in frames for person in r["people"]]
    assert len(found) > 30
    return found


def test_a_knocked_file_says_so_and_gives_no_more_directions(street, tmp_path):
    frames = frames_of(street / "short.mp4")
    video = write_video(tmp_path / "v.mp4", frames[:50] + list(map(turned(0.04), frames[50:])))
    found = output(video, "--bundle", street / "street.gaze")
    assert [r["state"] for r in found if r["type"] == "state"] == ["moved"]
    assert any(person["yaw_deg"] is not None for person in people(found, 0, 5))
    assert all(p["yaw_deg"] is p["speed_mps"] is None for p in people(found, 6.1, 12))
    assert sum(r["type"] == "frame" for r in found) == 120


def test_night_is_reported_and_lowers_confidence(street, tmp_path):
    frames = frames_of(street / "short.mp4")
    frames[40:90] = map(infrared, frames[40:90])
    found = output(write_video(tmp_path / "v.mp4", frames), "--bundle", street / "street.gaze")
    assert [r["state"] for r in found if r["type"] == "state"] == ["grey", "ok"]
    assert max(p["confidence"] or 0 for p in people(found, 5, 9)) < 0.4
    assert max(p["confidence"] or 0 for p in people(found, 10, 12)) > 0.5


def test_a_night_can_be_asked_about_restarted_in_and_read_back(street, tmp_path):
    frames = [infrared(cv2.resize(f, (480, 270))) for f in frames_of(street / "short.mp4")[:60]]
    command("collect", write_video(tmp_path / "v.mp4", frames), "--out", tmp_path / "r")
    assert recording.read_header(tmp_path / "r/000001.rec").view.grey is True
    with HttpCamera(frames) as camera:
        (config := tmp_path / "a.toml").write_text(
            f"{PATIENT_TOML}source = '{camera.url}'\nstate_dir = 'state'\n[events]\nreserve_mb = 0"
        )
        with Daemon(config) as daemon:
            daemon.reaches("grey")
            assert daemon.until(lambda: daemon.control.status().view).grey is True
            daemon.until((tmp_path / "state/view").exists)
    assert ViewMonitor(tmp_path / "state/view").aim is Aim.IN_PLACE


def test_a_live_camera_of_another_shape_or_aim_waits_to_be_confirmed(street, tmp_path):
    frames = [cv2.resize(f, (480, 270)) for f in frames_of(street / "short.mp4")]
    with HttpCamera(frames) as camera:
        (config := tmp_path / "a.toml").write_text(
            f"{PATIENT_TOML}source = '{camera.url}'\nbundle = '{street / 'street.gaze'}'\n"
            "state_dir = 'state'\n[events]\nreserve_mb = 0"
        )
        with Daemon(config) as daemon:
            daemon.reaches("ok")
            daemon.until((tmp_path / "state/view").exists)
            daemon.frames(10)
            camera.change = turned(0.05)
            daemon.reaches("moved")
        camera.change = lambda frame: frame[:, :360]
        with Daemon(config) as daemon:
            daemon.reaches("geometry")
            assert "360x270" in daemon.of("state")[-1]["detail"]
        camera.change = turned(0.05)
        with Daemon(config) as daemon:
            daemon.reaches("moved")
            daemon.until(lambda: daemon.control.status().view)
            assert daemon.control.confirm().state == "ok"
            daemon.until(lambda: any(p["yaw_deg"] for p in daemon.frames(1)[0]["people"]))
            assert daemon.control.status().state == "ok"
