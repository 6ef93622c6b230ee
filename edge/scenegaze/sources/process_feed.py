"""One connection to a Pi's or a Jetson's camera: raw frames from the board's own program."""

import math
import os
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Callable

import cv2
import numpy as np

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.schema import Config
from scenegaze.config.timeouts import Timeouts
from scenegaze.sources.feed import Feed, Sent
from scenegaze.sources.shaping import Shaper

_PI_FPS = 15.0  # unless the config gives a rate
_FOCUS_DIOPTRES = "0.5"  # 2 m, at which a Camera Module 3 is sharp from about 1 m to the horizon
# nvarguscamerasrc asks for 30 unless told. A rate under 10 would let exposures grow and blur.
_ARGUS_FPS, _LEAST_ARGUS_FPS = 30, 10


def rpicam_feed(source: str, config: Config, shaper: Shaper) -> Feed:
    wanted, fps = config.capture, config.fps
    width = 128 * math.ceil(wanted.width / 128)  # rows of any other length come padded
    height = 2 * round(wanted.height * width / wanted.width / 2)
    command = (
        f"rpicam-vid -t 0 -n --codec yuv420 --width {width} --height {height} "
        f"--camera {source.partition(':')[2] or 0} --flush -o -"
    ).split()
    defaults = {"--framerate": f"{fps or _PI_FPS:g}", "--mode": wanted.mode}
    defaults |= {"--lens-position": _FOCUS_DIOPTRES, "--exposure": "sport"}
    typed = shlex.split(wanted.arguments)
    for option, value in defaults.items():  # the program refuses an option that is given twice
        if value and not any(word.partition("=")[0] == option for word in typed):
            command += [option, value]

    def picture(raw: np.ndarray) -> np.ndarray:
        return shaper.shaped(_from_full_range(raw))

    shape = height * 3 // 2, width
    return _feed(lambda _: command + typed, shape, picture, config.timeouts, on_stdout=True)


def _from_full_range(i420: np.ndarray) -> np.ndarray:
    """rpicam-vid's levels run from 0 to 255, and OpenCV's conversion takes 16 to 235 or 240."""
    limited, height = np.empty_like(i420), len(i420) * 2 // 3
    cv2.convertScaleAbs(i420[:height], limited[:height], 219 / 255, 16)
    cv2.convertScaleAbs(i420[height:], limited[height:], 224 / 255, 128 * (1 - 224 / 255))
    return cv2.cvtColor(limited, cv2.COLOR_YUV2BGR_I420)


def argus_feed(source: str, config: Config, shaper: Shaper) -> Feed:
    """The sensor's narrowest mode that has the size and the rate is used."""
    wanted, fps = config.capture, config.fps
    width, height = wanted.mode.split(":")[:2] if wanted.mode else (wanted.width, wanted.height)
    rate = max(math.ceil(fps or _ARGUS_FPS), _LEAST_ARGUS_FPS)
    if not wanted.mode:  # a higher rate could pick another mode, and so change the view
        rate = min(rate, _ARGUS_FPS)
    camera = ["nvarguscamerasrc", f"sensor-id={source.partition(':')[2] or 0}"]
    caps = f"video/x-raw(memory:NVMM),width={width},height={height},framerate={rate}/1"
    pipeline = [*camera, *shlex.split(wanted.arguments), "!", caps, "!", "nvvidconv"]
    return _gstreamer(pipeline, config, shaper)


def gst_feed(source: str, config: Config, shaper: Shaper) -> Feed:
    words = shlex.split(source.partition(":")[2])
    return _gstreamer([*words, "!", "videoconvert", "!", "videoscale"], config, shaper)


def _gstreamer(words: list[str], config: Config, shaper: Shaper) -> Feed:
    """Four bytes a pixel, so that no row is padded. Frames get a descriptor of their own, because
    some elements print to stdout. With -e, an interrupt ends the stream in good order."""
    wanted = config.capture
    caps = f"video/x-raw,format=BGRx,width={wanted.width},height={wanted.height}"
    start = ["gst-launch-1.0", "-q", "-e", *words, "!", f"{caps},pixel-aspect-ratio=1/1"]

    def picture(raw: np.ndarray) -> np.ndarray:
        return shaper.shaped(cv2.cvtColor(raw, cv2.COLOR_BGRA2BGR))

    shape = wanted.height, wanted.width, 4
    return _feed(
        lambda fd: [*start, "!", "fdsink", f"fd={fd}"],
        shape,
        picture,
        config.timeouts,
        on_stdout=False,
    )


def _feed(
    command: Callable[[int], list[str]],
    shape: tuple[int, ...],
    picture: Callable[[np.ndarray], np.ndarray],
    timeouts: Timeouts,
    on_stdout: bool,
) -> Feed:
    reading, writing = os.pipe()
    argv = command(writing)
    with os.fdopen(reading, "rb", 0) as frames:
        try:
            child = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=writing if on_stdout else subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[writing],
                start_new_session=True,  # Ctrl-C is for the daemon, which then ends the child
            )
        except FileNotFoundError:
            raise ScenegazeError(f"needs the program {argv[0]}; install it") from None
        finally:
            os.close(writing)
        with child:
            assert child.stderr
            raw, said, patience_s = (
                np.empty(shape, np.uint8),
                b"",
                timeouts.connect_s + timeouts.frame_s,
            )
            try:
                while True:
                    rest, deadline = raw.data.cast("B"), time.monotonic() + patience_s
                    while rest:
                        wait_s = max(0, deadline - time.monotonic())
                        ready = select.select([frames, child.stderr], [], [], wait_s)[0]
                        require(ready and wait_s, f"gives no frames{_last_words(said)}")
                        news = (
                            os.read(child.stderr.fileno(), 4096) if child.stderr in ready else b""
                        )
                        said = (said + news)[-4096:]
                        if frames in ready and not news:
                            count = frames.readinto(rest)
                            require(count, f"ended{_last_words(said)}")
                            rest = rest[count:]
                    patience_s = timeouts.frame_s
                    yield Sent(lambda: picture(raw))
            finally:
                _stop(child, [frames.fileno(), child.stderr.fileno()], timeouts.frame_s)


def _stop(child: subprocess.Popen[bytes], pipes: list[int], wait_s: float) -> None:
    """Asks before it kills, as a client that is killed can wedge a Jetson's camera service. The
    pipes are emptied meanwhile, or the child would hang in a write."""
    child.send_signal(signal.SIGINT)
    deadline = time.monotonic() + wait_s
    while child.poll() is None and time.monotonic() < deadline:
        for pipe in select.select(pipes, [], [], 0.02)[0]:
            if not os.read(pipe, 1 << 20):
                pipes.remove(pipe)
    child.kill()


def _last_words(said: bytes) -> str:
    lines = said.decode(errors="replace").strip().splitlines()
    errors = [line for line in lines if "error" in line.lower()]
    return f": {errors[0] if errors else lines[-1]}" if lines else ""
