"""One connection to a Pi's or a Jetson's camera: raw frames from the board's own program."""

import math
import os
import select
import shlex
import subprocess
import time
from collections.abc import Callable

import cv2
import numpy as np

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.source import CaptureConfig
from scenegaze.sources.opencv_feed import Feed

_START_S, _FRAME_S = 8.0, 3.0
_USUAL_FPS = 15.0


def rpicam_feed(source: str, wanted: CaptureConfig, fps: float | None) -> Feed:
    width = 128 * math.ceil(wanted.width / 128)  # rows of any other length come padded
    height = 2 * round(wanted.height * width / wanted.width / 2)
    command = (
        f"rpicam-vid -t 0 -n --codec yuv420 --width {width} --height {height} "
        f"--framerate {fps or _USUAL_FPS:g} --camera {source.partition(':')[2] or 0} --flush -o -"
    )
    return _feed(lambda _: command.split(), (height * 3 // 2, width), cv2.COLOR_YUV2BGR_I420, True)


def argus_feed(source: str, wanted: CaptureConfig) -> Feed:
    # The sensor keeps its own rate, as its modes allow only a few; frames are thinned afterwards.
    pipeline = (
        f"nvarguscamerasrc sensor-id={source.partition(':')[2] or 0} ! "
        f"video/x-raw(memory:NVMM),width={wanted.width},height={wanted.height} ! nvvidconv"
    )
    return _gstreamer(pipeline.split(), wanted)


def gst_feed(source: str, wanted: CaptureConfig) -> Feed:
    words = shlex.split(source.partition(":")[2])
    return _gstreamer([*words, "!", "videoconvert", "!", "videoscale"], wanted)


def _gstreamer(words: list[str], wanted: CaptureConfig) -> Feed:
    """Four bytes a pixel, so that no row is padded. Frames get a descriptor of their own, because
    some elements print to stdout."""
    caps = f"video/x-raw,format=BGRx,width={wanted.width},height={wanted.height}"
    start = ["gst-launch-1.0", "-q", *words, "!", f"{caps},pixel-aspect-ratio=1/1", "!", "fdsink"]
    shape = wanted.height, wanted.width, 4
    return _feed(lambda fd: [*start, f"fd={fd}"], shape, cv2.COLOR_BGRA2BGR, False)


def _feed(
    command: Callable[[int], list[str]], shape: tuple[int, ...], colour: int, on_stdout: bool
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
            raw, said, patience_s = np.empty(shape, np.uint8), b"", _START_S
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
                    patience_s = _FRAME_S
                    yield lambda: cv2.cvtColor(raw, colour), None
            finally:
                child.kill()


def _last_words(said: bytes) -> str:
    lines = said.decode(errors="replace").strip().splitlines()
    errors = [line for line in lines if "error" in line.lower()]
    return f": {errors[0] if errors else lines[-1]}" if lines else ""
