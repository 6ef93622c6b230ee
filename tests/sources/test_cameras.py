import itertools
import os
import signal
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest

from builders import PATIENT, argv, free_port, listens, needs, refusal, wait_for, write_video
from rtsp import USER, RtspCamera
from running import Daemon, HttpCamera, frames_of
from scenegaze.base.errors import ScenegazeError
from scenegaze.base.redaction import redact
from scenegaze.base.secrets import expand_source
from scenegaze.config.schema import Config
from scenegaze.config.source import CaptureConfig
from scenegaze.config.timeouts import Timeouts
from scenegaze.formats import recording
from scenegaze.sources import live, stream_feed
from scenegaze.sources.certificates import tls_options
from scenegaze.sources.opening import connector, first_frame, open_source
from videos import number_in, numbered

PASSWORD = "s3cr@t#P4ss!"
NUMBERED = [np.full((96, 128, 3), 8 * k, np.uint8) for k in range(30)]


def patient(source, **settings):
    return Config(source, timeouts=PATIENT, **settings)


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


def test_a_key_frame_that_is_long_in_coming_is_waited_for(tmp_path):
    camera = RtspCamera(write_video(tmp_path / "a.mp4", NUMBERED), tmp_path, "word", gop=30)
    try:
        camera.start()
        with closing(open_source(patient(f"rtsp://{USER}:word@{camera.address}"))) as source:
            assert source.read(60)[1].mean() < 4 and not source.reconnects
        with pytest.raises(ScenegazeError, match="refuses the user name"):
            first_frame(patient(f"rtsp://{USER}:wrong@{camera.address}"))
    finally:
        camera.kill()


def test_an_rtsp_server_that_is_silent_at_first_is_waited_for(tmp_path):
    camera = RtspCamera(write_video(tmp_path / "a.mp4", NUMBERED), tmp_path, "word")
    timeouts = Timeouts(frame_s=0.3)  # opening waits out `connect_s` for a first packet
    config = Config(f"rtsp://{USER}:word@{camera.address}", timeouts=timeouts)
    try:
        camera.start()
        wait_for(lambda: can_see(config))
        camera.processes[1].send_signal(signal.SIGSTOP)
        with closing(connector(config)()) as feed:
            assert list(itertools.islice(feed, 3)) == [None] * 3
    finally:
        camera.kill()


def can_see(config):
    with suppress(ScenegazeError):
        return first_frame(config).size


def test_a_slow_reader_gets_new_frames_and_the_drops_are_counted():
    with HttpCamera(NUMBERED, fps=20) as camera:
        source = open_source(patient(camera.url))
        assert source.read(60)
        for _ in range(3):
            before = source.dropped
            wait_for(lambda before=before: source.dropped > before)
            behind_t, before = source.now(), source.dropped
            wait_for(lambda before=before: source.dropped > before + 15)
            assert source.read(60)[0] > behind_t
        source.close()


def test_fps_caps_a_cameras_rate():
    with HttpCamera(NUMBERED, fps=30) as camera:
        source = open_source(patient(camera.url, fps=6))
        times = [source.read(60)[0] for _ in range(14)]
        source.close()
    assert np.diff(times[3:]).mean() > 0.9 / 6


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


def test_a_usb_camera_that_is_absent_is_named():
    with pytest.raises(ScenegazeError, match="does not exist"):
        next(connector(patient("/dev/video987"))())
    assert "rtsp://" in refusal("run", "rstp://127.0.0.1/x")
    assert "NO_SUCH_SECRET" in refusal("run", "rtsp://a:${NO_SUCH_SECRET}@127.0.0.1/x")


def test_a_video_served_over_http_plays_at_its_own_speed(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "_BURST_S", 60)  # or a late reader skips to the end, and round
    write_video(tmp_path / "a.avi", NUMBERED)
    port = free_port()
    serve = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", tmp_path, str(port)]
    with subprocess.Popen(serve) as server:
        try:
            wait_for(lambda: listens(port))
            source = open_source(patient(f"http://127.0.0.1:{port}/a.avi"))
            levels = [source.read(60)[1].mean() for _ in range(11)]
            took_s = source.now()
            source.close()
        finally:
            server.kill()
    assert took_s > 0.9 and np.diff(levels).min() > 0


@contextmanager
def snapshots(pictures, tls=None, sized=True):
    """The address of a camera that answers each request with the next picture."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            jpeg = cv2.imencode(".jpg", next(pictures))[1].tobytes()
            self.send_response(200)
            self.send_header("Content-Type", "image/jpeg")
            if sized:
                self.send_header("Content-Length", str(len(jpeg)))
            self.end_headers()
            self.wfile.write(jpeg)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http{'s' * bool(tls)}://me:a%40db@127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "sized"), [("a.jpg", True), ("a.JPG", False), ("cgi?ch=1", False)]
)
def test_a_snapshots_address_is_a_camera(name, sized, caplog):
    twice_each = (numbered(n // 2) for n in itertools.count())
    with (
        snapshots(twice_each, sized=sized) as url,
        closing(open_source(patient(f"{url}/{name}", fps=30))) as source,
    ):
        numbers = [number_in(source.read(60)[1]) for _ in range(12)]
    assert np.diff(numbers[2:]).min() > 0 and not source.reconnects and not caplog.text


def test_a_camera_that_is_slow_to_answer_is_waited_for_as_long_as_the_config_says():
    slowly = (time.sleep(1) or numbered(7) for _ in itertools.count())
    with snapshots(slowly) as url:
        assert number_in(first_frame(patient(f"{url}/a.jpg"))) == 7
        with pytest.raises(ScenegazeError, match="no answer"):
            first_frame(Config(f"{url}/a.jpg", timeouts=Timeouts(connect_s=0.1)))


def certificate(folder, name, *extra):
    pair = folder / f"{name}.pem", folder / f"{name}.key"
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj"
    words = *make.split(), f"/CN={name}", "-out", pair[0], "-keyout", pair[1], *extra
    subprocess.run([needs("openssl"), *words], check=True, capture_output=True)
    return pair


@contextmanager
def secure_camera(scheme, folder, tls):
    if scheme == "https":
        with snapshots(itertools.repeat(numbered(0)), tls) as url:
            yield f"{url}/a.jpg"
        return
    camera = RtspCamera(write_video(folder / "a.mp4", NUMBERED), folder, "word", tls=tls)
    try:
        camera.start()
        wait_for(lambda: listens(camera.secure_port))
        yield f"rtsps://{USER}:word@127.0.0.1:{camera.secure_port}/cam"
    finally:
        camera.kill()


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
def test_a_certificate_is_checked_and_the_cameras_own_can_be_trusted(scheme, tmp_path, monkeypatch):
    def frame(trusted):
        return first_frame(patient(url, capture=CaptureConfig(certificate=trusted)))

    own, other = certificate(tmp_path, "IPC-1234"), certificate(tmp_path, "other")
    with secure_camera(scheme, tmp_path, own) as url:
        wait_for(lambda: can_see(patient(url, capture=CaptureConfig(certificate=str(own[0])))))
        for trusted in (None, str(other[0])):
            with pytest.raises(ScenegazeError, match=r"certificate that is not trusted \(self"):
                frame(trusted)
        with pytest.raises(ScenegazeError, match="holds no PEM certificate"):
            frame(str(own[1]))
        # Nor can the certificate be changed between our check and FFmpeg's connection.
        options = tls_options(url, str(own[0]), 60) | {"ca_file": str(other[0])}
        monkeypatch.setattr(stream_feed, "tls_options", lambda *_: options)
        with pytest.raises(ScenegazeError, match="cannot be opened"):
            frame(str(own[0]))


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.2"])
def test_an_authoritys_certificate_must_name_the_camera(tmp_path, monkeypatch, address):
    authority = certificate(tmp_path, "authority")
    signed = "-CA", authority[0], "-CAkey", authority[1], "-addext", f"subjectAltName=IP:{address}"
    monkeypatch.setenv("SSL_CERT_FILE", str(authority[0]))
    with secure_camera("https", tmp_path, certificate(tmp_path, "door", *signed)) as url:
        if address in url:
            assert first_frame(patient(url)).size
        else:
            with pytest.raises(ScenegazeError, match="mismatch"):
                first_frame(patient(url))
