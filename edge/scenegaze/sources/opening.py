"""Opens whatever the config names as its source."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.secrets import expand_source
from scenegaze.config.address import camera_kind
from scenegaze.config.schema import Config
from scenegaze.sources import opencv_feed, process_feed
from scenegaze.sources.images import ImageFolder
from scenegaze.sources.live import LiveSource
from scenegaze.sources.stored import StoredSource
from scenegaze.sources.video import VideoFile, quieten_opencv

Source = StoredSource | LiveSource


def connector(config: Config) -> Callable[[], opencv_feed.Feed]:
    """Each call of the result makes one attempt at the config's live camera."""
    typed = config.source or ""
    source = expand_source(typed, config.secrets)
    ways: dict[str | None, Callable[[], opencv_feed.Feed]] = {
        "stream": partial(opencv_feed.stream_feed, source, config.threads, opencv_feed.Resizing()),
        "v4l2": lambda: opencv_feed.v4l2_feed(source, config.capture, config.fps),
        "rpicam": lambda: process_feed.rpicam_feed(source, config.capture, config.fps),
        "argus": lambda: process_feed.argus_feed(source, config.capture),
        "gst": lambda: process_feed.gst_feed(source, config.capture),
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
    return open_stored(config)


def open_stored(config: Config) -> StoredSource:
    """For work that a camera cannot serve."""
    require(
        config.source and not camera_kind(config.source),
        "this needs a video file or a folder, not a camera; record the camera first",
    )
    cv2.setNumThreads(1)
    quieten_opencv()
    if (path := Path(config.source or "")).is_dir():
        return ImageFolder(path, config.fps)
    return VideoFile(path, config.fps, config.threads)
