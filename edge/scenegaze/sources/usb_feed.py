"""One connection to a USB camera, through OpenCV."""

import math
import os
from pathlib import Path

import cv2
import numpy as np

from scenegaze.base.errors import require
from scenegaze.config.schema import Config
from scenegaze.sources.feed import Feed, Sent
from scenegaze.sources.shaping import Shaper

_FIRST_READS = 4


def usb_feed(device: str, config: Config, shaper: Shaper) -> Feed:
    def take() -> np.ndarray:
        found, frame = capture.retrieve()
        require(found, "has sent a frame that cannot be read")
        return shaper.shaped(frame)

    wanted, fps, read_s = config.capture, config.fps, math.ceil(config.timeouts.frame_s)
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(read_s))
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
        reads_left = _FIRST_READS
        while not capture.grab():
            reads_left -= 1
            require(reads_left, "opens but gives no frames; check its format and its cable")
            yield None
        while True:
            yield Sent(take)
            require(capture.grab(), "has stopped sending frames")
    finally:
        capture.release()
