"""Opens whatever the config names as its source."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2

from scenegaze.config import Config
from scenegaze.errors import ScenegazeError
from scenegaze.secrets import expand_source
from scenegaze.sources import capture, child
from scenegaze.sources.address import camera_kind
from scenegaze.sources.images import ImageFolder
from scenegaze.sources.live import LiveSource
from scenegaze.sources.video import VideoFile, quieten_opencv

Source = VideoFile | ImageFolder | LiveSource


def connector(config: Config) -> Callable[[], capture.Feed]:
    """Each call of the result makes one attempt at the config's live camera."""
    typed = config.source or ""
    source = expand_source(typed, config.secrets)
    ways: dict[str | None, Callable[[], capture.Feed]] = {
        "stream": partial(capture.stream_feed, source, config.threads, capture.Resizing()),
        "v4l2": lambda: capture.v4l2_feed(source, config.capture, config.fps),
        "rpicam": lambda: child.rpicam_feed(source, config.capture, config.fps),
        "argus": lambda: child.argus_feed(source, config.capture),
        "gst": lambda: child.gst_feed(source, config.capture),
    }
    if camera_kind(source) not in ways:
        raise ScenegazeError(
            f"{typed} is no camera that can be read; give an rtsp:// or http:// address, "
            "/dev/videoN, rpicam, argus or gst:PIPELINE"
        )
    quieten_opencv()
    return ways[camera_kind(source)]


def open_source(config: Config, origin: float | None = None) -> Source:
    """A live camera's `t` counts from `origin` on the monotonic clock, or from now."""
    cv2.setNumThreads(1)  # on pictures this small, OpenCV's threads cost more than they save
    if not config.source:
        raise ScenegazeError(
            "no video or camera was given; name one, or set 'source' in the config"
        )
    if camera_kind(config.source):
        return LiveSource(config.source, connector(config), config.fps, origin or time.monotonic())
    quieten_opencv()
    if (path := Path(config.source)).is_dir():
        return ImageFolder(path, config.fps)
    return VideoFile(path, config.fps, config.threads)
