import itertools
import os
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest

from builders import argv, free_port, listens, needs, records, refusal, wait_for, write_video
from rtsp import USER, RtspCamera
from running import Daemon, HttpCamera, frames_of
from scenegaze.base.errors import ScenegazeError
from scenegaze.base.redaction import redact
from scenegaze.base.secrets import expand_source
from scenegaze.config.schema import Config
from scenegaze.config.source import CaptureConfig
from scenegaze.formats import recording
from scenegaze.sources import live, opencv_feed
from scenegaze.sources.opening import connector, open_source
from scenegaze.sources.video import VideoFile

PASSWORD = "s3cr@t#P4ss!"
NUMBERED = [np.full((96, 128, 3), 8 * k, np.uint8) for k in range(30)]


def test_rtsp_comes_back_from_absence_a_kill_and_a_stall_and_keeps_its_password(street, tmp_path):
    camera = RtspCamera(street / "short.mp4", tmp_path, PASSWORD)
    (tmp_path / "secrets.env").write_text(f"# the door\r\nCAMERA = '{PASSWORD}'\r\n")
    (config := tmp_path / "a.toml").write_text(
        f"source = 'rtsp://{USER}:${{CAMERA}}@{camera.address}'\nsecrets = 'secrets.env'\n"
        "state_dir = 'state'\n[events]\nreserve_mb = 0"
    )
    resume = [camera.start, camera.start, lambda: camera.signal(signal.SIGCONT)]
    lose = [camera.kill, lambda: camera.signal(signal.SIGSTOP), lambda: None]
    try:
        with Daemon(config) as daemon:
            for losses, (back, gone) in enumerate(zip(resume, lose, strict=True)):
                daemon.reaches("no_camera")
                daemon.until(lambda losses=losses: daemon.control.status().reconnects >= losses)
                back()
                daemon.fresh_frame()
                daemon.reaches("ok")
                daemon.frames(15)
                gone()
            status = daemon.control.status()
            assert daemon.stop() == 0
    finally:
        camera.kill()
    frames = daemon.of("frame")
    assert [r["frame"] for r in frames] == list(range(len(frames)))
    assert [r["seq"] for r in daemon.records] == list(range(len(daemon.records)))
    steps = np.diff([r["t"] for r in frames])
    unbroken = steps[steps < 0.15]  # a daemon that is held up skips frames
    assert steps.min() > 0 and np.median(unbroken) == pytest.approx(0.1, abs=0.01)
    stored = [p.read_bytes() for p in (tmp_path / "state").rglob("*") if p.is_file()]
    assert any(b"no_camera" in data for data in stored)
    assert "s3cr" not in repr([daemon.records, daemon.said, status, stored])


class Scripted(live.LiveSource):
    """It has no thread, and its time is `second`."""

    second = 0

    def now(self):
        return self.second

    def _start(self):
        self._stirred_t = 0

    def _is_wanted(self):
        return not self._closed.is_set()


def test_a_camera_that_stays_away_is_still_tried_every_two_seconds(monkeypatch):
    def connect():
        if len(pauses) == 20:
            source._closed.set()
        raise ScenegazeError("cannot be opened")

    source, pauses = Scripted("camera", connect, None, 0), []
    monkeypatch.setattr(source._closed, "wait", pauses.append)
    source._keep_connected()
    assert min(pauses) > 0 and max(pauses) <= 2


@pytest.mark.parametrize(
    "source",
    [
        "rtsp://admin:hunter2%41@127.0.0.1:{port}/x",
        "http://admin:a@b/c#hunter2@127.0.0.1:{port}/x",
        "http://127.0.0.1:{port}/x?user=admin&password=hunter2",
        "gst:nosuchelement user-pw=hunter2",
    ],
)
def test_a_typed_password_is_in_no_message(source, tmp_path):
    source = source.format(port=HttpCamera([]).port)
    (config := tmp_path / "a.toml").write_text(f"source = '{source}'")
    with Daemon(config, env={**os.environ, "OPENCV_FFMPEG_LOGLEVEL": "48"}) as daemon:
        daemon.until(lambda: daemon.records and "trying again" in "".join(daemon.said))
        status = daemon.control.status()
    mistyped = subprocess.run(argv("run", "a.mp4", source), capture_output=True, text=True)
    assert "unrecognized" in mistyped.stderr
    assert "hunter2" not in repr([daemon.records, daemon.said, status, mistyped.stderr])


@pytest.mark.parametrize(
    "source", [" rtsp:/admin:tell-nobody@cam/x", "admin:tell-nobody@cam", "x?loginpas=tell-nobody"]
)
def test_a_password_in_a_mistyped_address_is_hidden_too(source):
    assert "nobody" not in redact(f"{source} is not a file")


def test_a_secret_is_escaped_wherever_it_is_in_an_address(tmp_path):
    (file := tmp_path / "words").write_text(
        "WORD='a&b#c'  # the door's\nWHOLE=rtsp://me:d#e@f@cam/x\nODD='g #h"
    )
    assert expand_source("http://cam/?pwd=${WORD}&n=1", file) == "http://cam/?pwd=a%26b%23c&n=1"
    assert expand_source("${WHOLE}", file) == "rtsp://me:d%23e%40f@cam/x"
    assert expand_source("rtsp://me:${ODD}@cam", file) == "rtsp://me:%27g%20%23h@cam"


def test_a_picture_that_has_frozen_is_reopened_and_one_that_never_changed_is_not():
    black, frozen = live._Freeze(), live._Freeze()
    for t in range(200):
        black.see(t, NUMBERED[0])
        frozen.see(t, NUMBERED[t % 30])
    with pytest.raises(ScenegazeError, match="same picture"):
        for t in range(200, 325):
            frozen.see(t, NUMBERED[0])


@pytest.mark.parametrize(
    "stamps",
    [
        [1, 2, 3, 0, 1, 2, 3, 4, 5, 6],  # FFmpeg's first RTSP frames, at one a second
        [0, 1, 2, 2, 2, 2, 2, 3, 4, 5],
        [0, 1, 2, 9000, 9001, 9002, 3, 4, 5, 6],
        [0] * 10,
    ],
)
def test_a_cameras_clock_may_go_back_freeze_or_jump(stamps):
    def feed():
        for stamp in stamps:
            source.second += 1
            yield lambda: NUMBERED[0], stamp
            times.append(source.read(0)[0])

    source, times = Scripted("camera", feed, None, 0), []
    source._follow(feed())
    assert times == list(range(1, 11)) and "stopped sending" in source.problem


def test_a_key_frame_that_is_long_in_coming_is_waited_for(tmp_path, monkeypatch):
    """Ten times as quick as life."""
    monkeypatch.setattr(opencv_feed, "_READ_MS", 300)
    camera = RtspCamera(write_video(tmp_path / "a.mp4", NUMBERED), tmp_path, "word", gop=30)
    try:
        camera.start()
        source = open_source(Config(source=f"rtsp://{USER}:word@{camera.address}"))

        def has_a_frame():
            # On a busy machine the key frame itself can be more than a minute late.
            assert "gives no frames" not in source.problem or source.now() > 6
            return source.read(0.05)

        wait_for(has_a_frame)
        source.close()
    finally:
        camera.kill()


@pytest.mark.usefixtures("patient")
def test_a_slow_reader_gets_new_frames_and_the_drops_are_counted():
    with HttpCamera(NUMBERED, fps=20) as camera:
        source = open_source(Config(source=camera.url))
        assert source.read(60)
        for _ in range(3):
            before = source.dropped
            wait_for(lambda before=before: source.dropped > before)
            behind_t, before = source.now(), source.dropped
            wait_for(lambda before=before: source.dropped > before + 15)
            assert source.read(60)[0] > behind_t
        source.close()


@pytest.mark.usefixtures("patient")
def test_fps_caps_a_cameras_rate():
    with HttpCamera(NUMBERED, fps=30) as camera:
        source = open_source(Config(source=camera.url, fps=6))
        times = [source.read(60)[0] for _ in range(14)]
        source.close()
    assert np.diff(times[3:]).mean() > 0.9 / 6


def test_fps_is_reached_when_frames_come_unevenly():
    def feed():
        for step in np.random.default_rng(0).uniform(0.5, 1.5, 300) / 30:
            source.second += step
            yield lambda: NUMBERED[0], None
            if frame := source.read(0):
                times.append(frame[0])

    source, times = Scripted("camera", feed, 6, 0), []
    source._follow(feed())
    assert np.diff(times).mean() == pytest.approx(1 / 6, rel=0.02)


def test_a_camera_that_opens_and_sends_nothing_is_not_healthy(tmp_path):
    with HttpCamera(NUMBERED) as camera:
        camera.stalled = True
        (config := tmp_path / "a.toml").write_text(f"source = '{camera.url}'")
        with Daemon(config) as daemon:
            daemon.reaches("no_camera")
            daemon.until(lambda: camera.logins)
            status = daemon.control.status()
            assert (status.state, status.frame_age_s) == ("no_camera", None)
            camera.stalled = False
            daemon.frames(3)


def test_collect_from_a_camera_until_it_is_stopped(street, tmp_path):
    frames = [cv2.resize(f, (640, 360)) for f in frames_of(street / "short.mp4")]
    with (
        HttpCamera(frames) as camera,
        subprocess.Popen(argv("collect", camera.url, "--out", tmp_path / "r")) as process,
    ):
        try:
            wait_for(lambda: list(tmp_path.glob("r/*.rec")))
        finally:
            process.terminate()
    assert process.returncode == 0
    assert list(recording.read_chunks(tmp_path / "r/000001.rec"))


@pytest.mark.usefixtures("patient")
def test_gstreamer_frames_have_the_right_colours_at_an_odd_width():
    needs("gst-launch-1.0")
    source = "gst:videotestsrc pattern=solid-color foreground-color=0xffc86432 ! video/x-raw,"
    source += "width=322,height=200"
    feed = connector(Config(source=source, capture=CaptureConfig(161, 100)))()
    for frame in (take() for take, _ in itertools.islice(feed, 3)):
        assert frame.shape == (100, 161, 3)
        assert np.abs(frame[2:-2, 2:-2] - np.array([0x32, 0x64, 0xC8])).max() < 6
    feed.close()


@pytest.mark.usefixtures("patient")
def test_the_pi_cameras_program_is_read_and_its_complaint_is_passed_on(tmp_path, monkeypatch):
    """The stand-in pads its rows as rpicam-vid does, and then fails as it does with no camera."""
    (program := tmp_path / "rpicam-vid").write_text(
        f"#!{sys.executable}\nimport sys\n"
        "w, h = (int(sys.argv[sys.argv.index(k) + 1]) for k in ('--width', '--height'))\n"
        "pad = bytes(-w % 128)\n"
        "planes = [(81, w, h), (90, w // 2, h // 2), (240, w // 2, h // 2)]\n"
        "for y, n, rows in planes * 2:\n"
        "    sys.stdout.buffer.write((bytes([y]) * n + pad[: len(pad) * n // w]) * rows)\n"
        "sys.exit('INFO libcamera\\nERROR: *** no cameras available ***')\n"
    )
    program.chmod(0o755)
    connect = connector(Config(source="rpicam", capture=CaptureConfig(600, 450)))
    monkeypatch.setenv("PATH", str(tmp_path))
    feed = connect()
    for frame in (take() for take, _ in itertools.islice(feed, 2)):
        assert frame.shape == (480, 640, 3) and np.abs(frame - np.array([0, 0, 255])).max() < 4
    with pytest.raises(ScenegazeError, match="no cameras available"):
        next(feed)
    program.unlink()
    with pytest.raises(ScenegazeError, match="needs the program rpicam-vid"):
        next(connect())


def test_a_usb_camera_that_is_absent_is_named():
    with pytest.raises(ScenegazeError, match="does not exist"):
        next(connector(Config(source="/dev/video987"))())
    assert "rtsp://" in refusal("run", "rstp://127.0.0.1/x")
    assert "NO_SUCH_SECRET" in refusal("run", "rtsp://a:${NO_SUCH_SECRET}@127.0.0.1/x")


def test_a_folder_of_pictures_is_read_in_counting_order(street, tmp_path):
    frames = frames_of(street / "short.mp4")[:40]
    for k, frame in enumerate(frames):
        cv2.imwrite(str(tmp_path / f"Shot {k}.BMP"), frame)
    (tmp_path / "notes.txt").write_text("filmed on Monday")
    (tmp_path / "._Shot 3.BMP").write_text("a Mac's leftover")
    assert "--fps" in refusal("run", tmp_path)
    from_video = records(street / "short.mp4")[:30]
    assert [r.people for r in records(tmp_path, "--fps", 10)[:30]] == [r.people for r in from_video]
    assert from_video[-1].people


def test_a_files_times_rise_through_a_varying_rate_and_its_rotation_is_applied(tmp_path):
    ffmpeg, plain = needs("ffmpeg"), write_video(tmp_path / "plain.mp4", NUMBERED)
    run = lambda *a: subprocess.run([ffmpeg, "-v", "error", "-i", plain, *a], check=True)  # noqa: E731
    run("-vf", "select='lt(n,10)+not(mod(n,4))'", "-vsync", "vfr", tmp_path / "varying.mkv")
    times = [t for t, _ in VideoFile(tmp_path / "varying.mkv")]
    assert times == pytest.approx([k / 10 for k in range(30) if k < 10 or k % 4 == 0])
    run("-c", "copy", "-bsf:v", "setts=ts=0", tmp_path / "stampless.mkv")
    times = [t for t, _ in VideoFile(tmp_path / "stampless.mkv")]
    assert times == pytest.approx([k / 10 for k in range(30)])
    run("-c", "copy", "-metadata:s:v", "rotate=90", tmp_path / "upright.mp4")
    assert VideoFile(tmp_path / "upright.mp4").size == (96, 128)


@pytest.mark.usefixtures("patient")
def test_a_video_served_over_http_plays_at_its_own_speed(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "_BURST_S", 60)  # or a late reader skips to the end, and round
    write_video(tmp_path / "a.avi", NUMBERED)
    port = free_port()
    serve = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", tmp_path, str(port)]
    with subprocess.Popen(serve) as server:
        try:
            wait_for(lambda: listens(port))
            source = open_source(Config(source=f"http://127.0.0.1:{port}/a.avi"))
            levels = [source.read(60)[1].mean() for _ in range(11)]
            took_s = source.now()
            source.close()
        finally:
            server.kill()
    assert took_s > 0.9 and np.diff(levels).min() > 0
