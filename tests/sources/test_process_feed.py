"""The boards' camera programs are stood in for by scripts that do as their makers' source does."""

import json
import sys
from contextlib import closing
from itertools import islice

import numpy as np
import pytest

from builders import PATIENT, needs
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config
from scenegaze.config.source import CaptureConfig, PictureConfig
from scenegaze.config.timeouts import Timeouts
from scenegaze.sources.opening import connector, first_frame

# Each stand-in writes what it chose to `chosen.json`, and whether it was ended by an interrupt.
COMMON = """
import json, os, pathlib, signal, sys
def note(**news):
    chosen.update(news)
    pathlib.Path(sys.argv[0]).with_name("chosen.json").write_text(json.dumps(chosen))
def send(descriptor, frame):
    interrupts = []
    signal.signal(signal.SIGINT, lambda *_: interrupts.append(1))
    with open(descriptor, "wb") as out:
        while not interrupts:
            out.write(frame)
    note(interrupted=True)
chosen, words = {}, sys.argv[1:]
"""
# core/rpicam_app.cpp: the mode that scores least is used, rows are padded, and yuv420 is sYCC.
RPICAM = """
names = [word.split("=")[0] for word in words if word.startswith("--")]
if len(set(names)) < len(names):
    sys.exit("ERROR: *** option cannot be specified more than once ***")
if not MODES:
    sys.exit("INFO libcamera\\nERROR: *** no cameras available ***")
given = dict(zip(words, words[1:]))
w, h = int(given["--width"]), int(given["--height"])
a, b = map(int, given.get("--mode", f"{w}:{h}").split(":")[:2])
miss = lambda want, have: 2 * (want - have if want > have else (have - want) / 8)
score = lambda m: miss(a, m[0]) + miss(b, m[1]) + 1500 * miss(a / b, m[0] / m[1])
note(mode=min(MODES, key=score), given=given)
pad = bytes(-w % 128)
rows = [(76, w, h // 2), (16, w, h // 2)]
for level in (85, 255):
    rows += [(level, w // 2, h // 4), (128, w // 2, h // 4)]
send(1, b"".join((bytes([y]) * n + pad[: len(pad) * n // w]) * count for y, n, count in rows))
"""
# gstnvarguscamerasrc.cpp: 30 fps unless told, in the narrowest mode that is large and fast enough.
ARGUS = """
sensor, out = (dict(p.split("=") for p in word.split(",")[1:]) for word in words if "x-raw" in word)
w, h = int(sensor["width"]), int(sensor["height"])
fps = int(sensor.get("framerate", "30/1").split("/")[0])
fit = [m for m in MODES if m[0] >= w and m[1] >= h and m[2] >= fps]
mode = min(reversed(fit), key=lambda m: m[0]) if fit else MODES[0]
if fps > mode[2]:
    sys.exit("ARGUS_ERROR: Frame Rate specified is greater than supported")
note(mode=mode, words=words)
send(int(words[-1].split("=")[1]), bytes(4 * int(out["width"]) * int(out["height"])))
"""
# Width, height, the most frames a second, and whether it has the sensor's whole width.
PI_MODULE_2 = [(640, 480, 200, False), (1640, 1232, 41, True), (1920, 1080, 47, False)]
PI_MODULE_2 += [(3280, 2464, 21, True)]
PI_MODULE_3 = [(1536, 864, 120, False), (2304, 1296, 56, True), (4608, 2592, 14, True)]
JETSON_IMX219 = [(3280, 2464, 21, True), (3280, 1848, 28, True), (1920, 1080, 30, False)]
JETSON_IMX219 += [(1640, 1232, 30, True), (1280, 720, 60, False)]
JETSON_IMX708 = [(4608, 2592, 14, True)]


@pytest.fixture
def camera(tmp_path, monkeypatch):
    def run(source, modes, fps=None, timeouts=PATIENT, **capture):
        """A frame, and what the program chose."""
        name, code = ("rpicam-vid", RPICAM) if source == "rpicam" else ("gst-launch-1.0", ARGUS)
        (tmp_path / name).write_text(f"#!{sys.executable}\nMODES = {modes}{COMMON}{code}")
        (tmp_path / name).chmod(0o755)
        config = Config(source, fps=fps, capture=CaptureConfig(**capture), timeouts=timeouts)
        frame = first_frame(config)
        return frame, json.loads((tmp_path / "chosen.json").read_text())

    monkeypatch.setenv("PATH", str(tmp_path))
    return run


def test_a_pi_camera_is_read_unpadded_at_full_range_with_a_fixed_focus(camera):
    frame, chosen = camera("rpicam", PI_MODULE_3, width=600, height=450)
    assert frame.shape == (480, 640, 3) and chosen["interrupted"]
    assert np.abs(frame[:240] - np.array([0, 0, 255])).max() < 4
    assert np.abs(frame[240:] - np.array(16)).max() <= 1
    assert float(chosen["given"]["--lens-position"]) < 1
    assert chosen["given"]["--exposure"] == "sport"


def test_further_arguments_replace_our_own(camera):
    given = camera("rpicam", PI_MODULE_3, arguments="--exposure normal --ev 0.5")[1]["given"]
    assert (given["--exposure"], given["--ev"]) == ("normal", "0.5")
    words = camera("argus", JETSON_IMX219, arguments="gainrange='1 4'")[1]["words"]
    assert words.index("gainrange=1 4") < words.index("!")


@pytest.mark.parametrize(
    ("source", "modes", "mode", "before"),
    [
        ("rpicam", PI_MODULE_2, "1640:1232", [1920, 1080]),
        ("rpicam", PI_MODULE_3, "1640x1232", [1536, 864]),
        ("argus", JETSON_IMX219, "2560:1440", [1280, 720]),
    ],
)
def test_a_mode_gives_the_whole_width_and_without_one_the_view_is_as_ever(
    camera, source, modes, mode, before
):
    frame, chosen = camera(source, modes, fps=25, mode=mode)
    assert chosen["mode"][3] and frame.shape == (720, 1280, 3)
    assert camera(source, modes, fps=25)[1]["mode"][:2] == before


def test_a_jetsons_slow_sensor_is_given_the_rate_and_ended_in_good_order(camera):
    with pytest.raises(ScenegazeError, match="greater than supported"):
        camera("argus", JETSON_IMX708)
    chosen = camera("argus", JETSON_IMX708, fps=14)[1]
    assert chosen["interrupted"] and "-e" in chosen["words"]


def test_a_program_that_ignores_the_interrupt_is_killed(camera, monkeypatch):
    monkeypatch.setitem(globals(), "COMMON", COMMON.replace("interrupts.append(1)", "None"))
    assert (
        "interrupted"
        not in camera("argus", JETSON_IMX219, timeouts=Timeouts(connect_s=90, frame_s=1))[1]
    )


def test_a_programs_complaint_or_absence_is_passed_on(camera):
    with pytest.raises(ScenegazeError, match="needs the program rpicam-vid"):
        first_frame(Config(source="rpicam"))
    with pytest.raises(ScenegazeError, match="no cameras available"):
        camera("rpicam", [])


def test_gstreamer_frames_have_the_right_colours_at_an_odd_width_and_are_turned():
    needs("gst-launch-1.0")
    source = "gst:videotestsrc pattern=solid-color foreground-color=0xffc86432 ! video/x-raw,"
    source += "width=322,height=200"
    config = Config(
        source=source, capture=CaptureConfig(161, 100), picture=PictureConfig(90), timeouts=PATIENT
    )
    with closing(connector(config)()) as feed:
        for frame in (sent.take() for sent in islice(feed, 3)):
            assert frame.shape == (161, 100, 3)
            assert np.abs(frame[2:-2, 2:-2] - np.array([0x32, 0x64, 0xC8])).max() < 6
