import json
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from builders import (
    PATIENT_TOML,
    argv,
    command,
    needs,
    output,
    refusal,
    unavailable,
    wait_for,
    write_video,
)
from running import Daemon, HttpCamera, frames_of
from scenegaze import Bundle
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config, load_config
from scenegaze.config.vision import RecordConfig
from scenegaze.daemon import service
from scenegaze.daemon.control import Control, NotRunningError
from scenegaze.daemon.recorder import BoardRecorder
from scenegaze.formats import recording
from scenegaze.pipeline.tracking_stage import TrackingSettings, TrackingStage
from scenegaze.vision.detect.choice import open_detector

STATE = "state_dir = 'state'\n[events]\nreserve_mb = 0\n"


@pytest.fixture(scope="module")
def camera(street):
    frames = [cv2.resize(f, (640, 360)) for f in frames_of(street / "short.mp4")]
    with HttpCamera(frames) as camera:
        yield camera


def test_a_changed_config_applies_and_a_bad_one_changes_nothing(camera, street, tmp_path):
    head = f"{PATIENT_TOML}source = '{camera.url}'\n"
    (config := tmp_path / "a.toml").write_text(head)
    with Daemon(config) as daemon:
        daemon.frames(5)
        first = daemon.control.status()
        config.write_text(head + f"site = 'north'\nbundle = '{street / 'street.gaze'}'")
        daemon.until(lambda: daemon.control.status().site == "north")
        config.write_text(head + "sight = 'south'")
        daemon.until(lambda: "did you mean" in daemon.control.status().problems.get("config", ""))
        config.write_text(head + "detector = 'onnx'")
        for _ in range(2):
            with pytest.raises(ScenegazeError, match="models fetch"):
                daemon.control.reload()
        config.write_text(head + "state_dir = 'state'")
        with pytest.raises(ScenegazeError, match="restart"):
            daemon.control.reload()
        assert daemon.fresh_frame()["bundle"] == Bundle.load(street / "street.gaze").id
        picture = daemon.control.picture()
        assert picture.size == (640, 360) and picture.jpeg.startswith(b"\xff\xd8")
        visit = daemon.until(lambda: daemon.of("visit"))[0]
        assert daemon.control.visits()[0].id == visit["id"]
        assert daemon.stop() == 0
    last = daemon.of("summary")[-1]
    assert (last["site"], last["run"], last["footage"]) == ("north", first.run, None)
    assert daemon.of("summary")[0]["bundle"] is None and last["bundle"]
    assert last["config_revision"] != first.config_revision
    assert [r["frame"] for r in daemon.of("frame")] == list(range(len(daemon.of("frame"))))


def test_a_secret_that_is_added_or_mended_applies_without_a_restart(camera, tmp_path):
    (config := tmp_path / "a.toml").write_text(f"source = '{camera.url}'")
    with HttpCamera(camera.frames) as guarded, Daemon(config) as daemon:
        daemon.frames(1)
        config.write_text(f"source = '{guarded.url}?password=${{WORD}}'\nsecrets = 'words'")
        daemon.until(lambda: "words" in daemon.control.status().problems.get("config", ""))
        for word in ("first", "second"):
            (tmp_path / "words").write_text(f"WORD={word}")
            daemon.until(lambda word=word: f"/video.mjpg?password={word}" in guarded.asked)
        daemon.until(lambda: not daemon.control.status().problems)
        assert daemon.fresh_frame()


def test_a_bundle_that_is_pushed_while_the_daemon_starts_is_taken_up(
    camera, street, tmp_path, monkeypatch
):
    def slow_load(*given, load=service.load_first_models):
        loaded = load(*given)
        shutil.copy(street / "street.gaze", tmp_path / "state/bundle.gaze")
        return loaded

    monkeypatch.setattr(service, "load_first_models", slow_load)
    (config := tmp_path / "a.toml").write_text(f"source = '{camera.url}'\nstdout = false\n{STATE}")
    deadline = time.monotonic() + 60
    with service.started(lambda: load_config(config, {}), config) as loop:
        loop.run(lambda: loop.pipeline.loaded.bundle or time.monotonic() > deadline)
    assert loop.pipeline.loaded.bundle


def test_a_config_may_be_piped_in_and_stdout_closed_from_the_start(camera, tmp_path):
    video = write_video(tmp_path / "a.mp4", camera.frames[:3])
    text = f"source = '{video}'\nsite = 'north'\nmodel_dir = '~nobody-at-all/models'"
    last = command("run", "--config", "/dev/stdin", input=text).stdout.splitlines()[-1]
    assert json.loads(last)["site"] == "north"
    assert command("run", video, "--detector=motion", preexec_fn=lambda: os.close(1)).stderr == ""


def test_an_overlay_replaces_only_an_overlay_unless_forced_and_never_the_source(camera, tmp_path):
    source, other = (write_video(tmp_path / f"{name}.mp4", camera.frames[:3]) for name in "ab")
    footage = source.read_bytes()
    assert "--force" in refusal("run", source, "--overlay", other)
    assert "also reads" in refusal("run", source, "--overlay", source, "--force")
    assert source.read_bytes() == other.read_bytes() == footage
    command("run", source, "--overlay", other, "--force")
    assert other.read_bytes() != footage
    command("run", source, "--overlay", other)


def test_a_camera_that_repeats_one_picture_is_down_until_it_moves_again(camera, tmp_path):
    with HttpCamera(camera.frames) as freezing:
        (config := tmp_path / "a.toml").write_text(f"source = '{freezing.url}'")
        with Daemon(config) as daemon:
            daemon.frames(30)
            freezing.change = lambda _: camera.frames[0]
            daemon.until(lambda: "same picture" in daemon.control.status().detail)
            frozen, sent = daemon.control.status(), freezing.sent
            daemon.until(lambda: freezing.sent > sent + 50)
            still = daemon.control.status()
            assert (frozen.state, still.state, still.frames) == ("no_camera",) * 2 + (
                frozen.frames,
            )
            freezing.change = lambda frame: frame
            daemon.reaches("ok")
    totals = daemon.of("summary")
    assert sum(total["interval_s"] - total["observed_s"] for total in totals) > 5


def test_a_damaged_bundle_falls_back_on_the_last_good_one(camera, street, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/bundle.gaze").write_bytes(b"")
    shutil.copy(street / "street.gaze", tmp_path / "state/bundle.gaze.previous")
    (config := tmp_path / "a.toml").write_text(f"source = '{camera.url}'\n{STATE}")
    with Daemon(config) as daemon:
        assert daemon.frames(1)[0]["bundle"] == Bundle.load(street / "street.gaze").id
        assert "damaged" in daemon.control.status().problems["bundle"]
        assert "another daemon" in refusal("run", "--config", config)


def test_systemd_hears_of_readiness_and_life_while_the_camera_is_absent(tmp_path):
    (config := tmp_path / "a.toml").write_text(f"source = '{HttpCamera([]).url}'")
    name = f"scenegaze-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + name)
        manager.settimeout(60)
        watched = {**os.environ, "NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "900000"}
        with Daemon(config, env=watched):
            heard = [manager.recv(100) for _ in range(4)]
    assert heard[0] == b"READY=1" and heard.count(b"WATCHDOG=1") >= 2


def test_a_closed_stdout_ends_a_live_run_quietly(camera, tmp_path):
    """The picture is still: a jump can pass for a near face, whose missing model is warned of."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    (config := tmp_path / "a.toml").write_text(f"{PATIENT_TOML}detector = 'motion'")
    with (
        HttpCamera(camera.frames[:1]) as still,
        subprocess.Popen(argv("run", still.url, "--config", config), **pipes) as process,
    ):
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_output_that_nobody_reads_stops_neither_the_frames_nor_sigterm(camera, tmp_path):
    """As in `run CAMERA 2>&1 | reader`, once the reader has paused and the pipe is full."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writing, b"\n")
    os.set_blocking(writing, True)
    flaky = HttpCamera(camera.frames)
    (config := tmp_path / "a.toml").write_text(f"source = '{flaky.url}'\n{STATE}")

    def status():
        with suppress(NotRunningError):
            return Control(tmp_path / "state/control").status()

    process = subprocess.Popen(argv("run", "--config", config), stdout=writing, stderr=writing)
    try:
        for _ in range(2):
            before = wait_for(status).frames
            with flaky:
                wait_for(lambda before=before: status().frames > before + 10)
            wait_for(lambda: status().state == "no_camera")
        process.terminate()
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(reading)
        os.close(writing)


def recorded(tmp_path):
    return sorted(tmp_path.glob("state/recording/*.rec"))


def test_recording_is_off_until_asked_for_and_stops_at_its_cap(street, tmp_path):
    (config := tmp_path / "a.toml").write_text(STATE)
    run = "run", street / "short.mp4", "--config", config
    plain = output(*run[1:])
    assert not (tmp_path / "state/recording").exists()
    config.write_text(STATE + "[record]\nenabled = true\nmax_mb = 0.3")
    assert "reached max_mb" in command(*run).stderr
    first = recorded(tmp_path)[0]  # a slow run tries again, and may fit a scrap into a second
    kept = first.read_bytes()
    assert 100_000 < len(kept) <= 300_000 and first.stat().st_mode & 0o077 == 0
    assert all(len(chunk.patches()) for _, chunk in recording.read_chunks(first))
    os.utime(first, (1.7e9, 1.7e9))
    again = output(*run[1:])
    assert first.read_bytes() == kept and sum(p.stat().st_size for p in recorded(tmp_path)) <= 3e5
    assert [r.get("people") for r in again] == [r.get("people") for r in plain]


def test_old_crops_go_only_under_a_retention_period(street, tmp_path):
    (config := tmp_path / "a.toml").write_text(STATE + "[record]\nenabled = true")
    command("run", street / "short.mp4", "--config", config)
    for number in (2, 3):
        shutil.copy(recorded(tmp_path)[0], tmp_path / f"state/recording/00000{number}.rec")
    fresh, clockless, old = recorded(tmp_path)
    os.utime(clockless, (100, 100))
    os.utime(old, (time.time() - 8 * 86400,) * 2)
    config.write_text(STATE + "[record]\nkeep_days = 7")
    command("run", street / "short.mp4", "--config", config)
    assert recorded(tmp_path) == [fresh, clockless, old.with_stem("000004")]
    command("inspect", fresh.parent)


def test_recording_outlasts_a_deleted_file_and_an_unforeseen_error(
    camera, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("scenegaze.daemon.recorder._CHECK_S", 0)
    config = Config(state_dir=str(tmp_path), record=RecordConfig(True), detector="motion")
    tracking = TrackingStage(TrackingSettings(open_detector(config), 0, (96, 64, 3)))
    tracked_frames = list(
        tracking.run((k / 10, frame) for k, frame in enumerate(camera.frames[:80]))
    )
    (tmp_path / "state").mkdir()
    recorder = BoardRecorder(tmp_path / "state/recording", config, "motion", live=False)
    for tracked in tracked_frames[:50]:
        recorder.add(tracked)
    wait_for(lambda: recorded(tmp_path))[0].unlink()
    for tracked in tracked_frames[50:]:
        recorder.add(tracked)
    assert wait_for(lambda: recorded(tmp_path))
    recorder.add("not a tracked frame")
    wait_for(lambda: "recording has stopped" in caplog.text)
    files = recorded(tmp_path)
    for tracked in tracked_frames:
        recorder.add(tracked)
    wait_for(lambda: set(recorded(tmp_path)) - set(files))
    recorder.close()
    assert recorder.state == "on"


def test_a_default_run_opens_no_connection_and_writes_no_file(shared, street, tmp_path):
    trace, home = tmp_path / "trace", tmp_path / "home"
    home.mkdir()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("XDG", "ORT"))}
    environment |= {"HOME": str(home), "PYTHONDONTWRITEBYTECODE": "1"}
    run = argv("run", street / "short.mp4", "--model-dir", shared / "models")
    watch = needs("strace"), "-f", "-o", trace, "-e", "trace=%network,openat,mkdir,mkdirat"
    subprocess.run([*watch, *run], env=environment, cwd=home, check=True, capture_output=True)
    calls = trace.read_text()
    assert "yolox_nano.onnx" in calls and not list(home.iterdir())
    assert not re.findall(r".*(?:AF_INET|connect\(|O_CREAT|mkdir).*", calls)


def test_start_time_dates_a_files_events(street, tmp_path):
    (config := tmp_path / "a.toml").write_text("timezone = 'Europe/Paris'")
    for text in ("2027-07-01 09:30", "2027-07-01T07:30:00Z"):
        last = output(street / "short.mp4", "--config", config, "--start-time", text)[-1]
        assert (last["time"], last["clock_synced"]) == ("2027-07-01T07:30:00.000Z", True)
    for text, cause in [
        ("1/7/2027", "not a time"),
        ("0001-01-01T00:00+14:00", "out of range"),
        ("9999-12-31T23:59:59", "out of range"),
        ("2027-10-31 02:30", "twice or never"),
    ]:
        assert cause in refusal(
            "run", street / "short.mp4", "--config", config, "--start-time", text
        )


def test_the_events_of_a_copy_name_the_same_footage(camera, tmp_path):
    write_video(tmp_path / "a.mp4", camera.frames[:3])
    write_video(tmp_path / "other.mp4", camera.frames[3:6])
    shutil.copy(tmp_path / "a.mp4", tmp_path / "copy.mp4")
    a, copy, other = (output(tmp_path / f"{n}.mp4")[-1]["footage"] for n in ("a", "copy", "other"))
    assert a == copy != other


def test_the_detectors_threads_rest_between_frames(shared):
    if not Path("/proc/self/schedstat").exists():
        unavailable("needs Linux's count of each thread's processor time")
    before = set(Path("/proc/self/task").iterdir())
    detector = open_detector(Config(model_dir=str(shared / "models"), threads=2))
    workers = set(Path("/proc/self/task").iterdir()) - before

    def used_ns():
        return sum(int((worker / "schedstat").read_text().split()[0]) for worker in workers)

    start, resting_ns = used_ns(), 0
    for _ in range(10):
        detector.find_people(np.zeros((192, 256, 3), np.uint8))
        time.sleep(0.01)
        resting_ns -= used_ns()
        time.sleep(0.1)
        resting_ns += used_ns()
    assert workers and resting_ns <= 0.2 * (used_ns() - start)


def test_a_file_is_refused_with_a_target_in_the_sky(street, tmp_path):
    trained = Bundle.load(street / "street.gaze")
    level = replace(trained.calibration, camera=replace(trained.calibration.camera, tilt_deg=0))
    replace(trained, calibration=level).save(tmp_path / "level.gaze")
    (config := tmp_path / "a.toml").write_text(
        "bundle = 'level.gaze'\n[[target]]\nname = 'sign'\nground = [[0.4, 0.2], [0.6, 0.2]]"
    )
    said = refusal("run", street / "short.mp4", "--config", config)
    assert "'sign' is at or above the horizon" in said
