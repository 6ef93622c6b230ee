"""One connection to a network or USB camera, through OpenCV."""

import math
import os
import time
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.source import CaptureConfig

# For each frame, a call that makes its picture, so that one which is passed over costs less, and
# the camera's own time if it keeps one. None is a wait for the first. A feed ends only by raising.
Take = Callable[[], np.ndarray]
Feed = Generator[tuple[Take, float | None] | None, None, None]

_OPEN_MS, _READ_MS = 5000, 3000
# The first picture waits for a key frame, and a thrifty RTSP camera sends one in a minute.
_FIRST_READS, _FIRST_RTSP_READS = 4, 25
# TCP, because lost UDP packets smear the picture. Without the short look, opening takes 5 s.
_FFMPEG = "rtsp_transport;tcp|analyzeduration;500000"
_UNWRITTEN_S = 2.0  # a camera may repeat a JPEG for a moment


class Resizing:
    """OpenCV 4 keeps to a stream's first size, and garbles or repeats the picture at any other.
    Either way the lowest rows are no longer written, not even by a key frame.

    One serves all of a camera's connections, so that it raises at most one false alarm.
    """

    def __init__(self) -> None:
        self.had_key_frame = False  # since those rows last changed
        self._rows, self._changed_at = b"", math.inf
        self._doubted: tuple[int, ...] = ()

    def checked(self, take: Take) -> np.ndarray:
        frame, now = take(), time.monotonic()
        if frame.shape == self._doubted:  # reopening gave the same size
            return frame
        lowest = frame[len(frame) * 4 // 5 :: 8]  # more than a caption's bar
        if (rows := lowest.tobytes()) != self._rows:
            self._changed_at = now if self._rows else math.inf
            self._rows, self._doubted, self.had_key_frame = rows, (), False
        elif (
            self.had_key_frame
            and now - self._changed_at > _UNWRITTEN_S
            and np.ptp(lowest[..., 1]) >= 16  # in the dark, noise is lost
        ):
            self._rows, self._doubted = b"", frame.shape
            raise ScenegazeError("seems to have changed its resolution")
        return frame


def stream_feed(url: str, threads: int, resizing: Resizing) -> Feed:
    os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", _FFMPEG)
    scheme, _, rest = url.partition(":")
    settings = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _OPEN_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _READ_MS]
    settings += [cv2.CAP_PROP_N_THREADS, threads]
    capture = cv2.VideoCapture(f"{scheme.lower()}:{rest}", cv2.CAP_FFMPEG, settings)
    try:
        require(capture.isOpened(), "cannot be opened; check its address, password and network")
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        is_rtsp = scheme.lower().startswith("rtsp")
        # Motion JPEG over HTTP has no clock, and FFmpeg makes one up. Other HTTP streams come in
        # pieces, faster than they were filmed.
        is_jpeg = capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"MJPG")
        timed = is_rtsp or not is_jpeg or capture.get(cv2.CAP_PROP_FRAME_COUNT) > 1
        started = None
        for take in _frames(capture, _FIRST_RTSP_READS if is_rtsp else _FIRST_READS):
            if take is None:
                yield None
                continue
            if cv2.getVersionMajor() < 5:
                resizing.had_key_frame |= capture.get(cv2.CAP_PROP_FRAME_TYPE) == ord("I")
                take = partial(resizing.checked, take)
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if timed and not is_rtsp:
                started = started or time.monotonic() - stamp
                time.sleep(min(max(0, started + stamp - time.monotonic()), 1))
            yield take, stamp if timed else None
    finally:
        capture.release()


def v4l2_feed(device: str, wanted: CaptureConfig, fps: float | None) -> Feed:
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(_READ_MS // 1000))
    path = Path(f"/dev/video{device}" if device.isdigit() else device)
    require(path.exists(), "does not exist; check the camera's cable")
    require(os.access(path, os.R_OK | os.W_OK), "is closed to this user; join the group 'video'")
    capture = cv2.VideoCapture(str(path), cv2.CAP_V4L2)
    try:
        require(capture.isOpened(), "cannot be opened; another program may be using it")
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # USB 2 is too slow raw
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, wanted.width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, wanted.height)
        if fps:
            capture.set(cv2.CAP_PROP_FPS, fps)
        yield from ((take, None) if take else None for take in _frames(capture, _FIRST_READS))
    finally:
        capture.release()


def _frames(capture: cv2.VideoCapture, first_reads: int) -> Generator[Take | None, None, None]:
    def take() -> np.ndarray:
        found, frame = capture.retrieve()
        require(found, "has sent a frame that cannot be read")
        return frame

    while not capture.grab():
        first_reads -= 1
        require(first_reads, "opens but gives no frames; check its format and its cable")
        yield None
    while True:
        yield take
        asked, found = time.monotonic(), capture.grab()
        # After a timeout, FFmpeg hands over what its decoder still held as if it were new.
        stalled = time.monotonic() - asked >= _READ_MS / 1000
        require(found and not stalled, "has stopped sending frames")
