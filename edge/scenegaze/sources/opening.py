"""Opens whatever the config names as its source. A camera that needs no FFmpeg does not load it."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from zoneinfo import ZoneInfo

import cv2
import numpy as np

from scenegaze.base.errors import ScenegazeError, describe_error, require
from scenegaze.base.redaction import redact
from scenegaze.base.secrets import expand_source
from scenegaze.config.address import camera_kind
from scenegaze.config.schema import Config
from scenegaze.sources import process_feed
from scenegaze.sources.feed import Feed
from scenegaze.sources.live import LiveSource
from scenegaze.sources.opencv_setup import set_up_opencv
from scenegaze.sources.shaping import Shaper
from scenegaze.sources.source import Source
from scenegaze.sources.stored import StoredSource, files_in
from scenegaze.sources.usb_feed import usb_feed

_THUMBNAILS = 4  # a folder with no more pictures than this for each clip is a folder of clips


def connector(config: Config) -> Callable[[], Feed]:
    """Each call of the result makes one attempt at the config's live camera."""
    typed = config.source or ""
    source = expand_source(typed, config.secrets)

    def stream_feed(source: str, config: Config, shaper: Shaper) -> Feed:
        from scenegaze.sources.stream_feed import stream_feed

        return stream_feed(source, config, shaper)

    ways: dict[str | None, Callable[[str, Config, Shaper], Feed]] = {
        "stream": stream_feed,
        "v4l2": usb_feed,
        "rpicam": process_feed.rpicam_feed,
        "argus": process_feed.argus_feed,
        "gst": process_feed.gst_feed,
    }
    if not (connect := ways.get(camera_kind(source))):
        raise ScenegazeError(
            f"{typed} is no camera that can be read; give an rtsp:// or http:// address, "
            "/dev/videoN, rpicam, argus or gst:PIPELINE"
        )
    set_up_opencv()
    return lambda: connect(
        source, config, Shaper("gives a picture that", config.picture, may_reshape=True)
    )


def open_source(config: Config, origin: float | None = None) -> Source:
    """A live camera's `t` counts from `origin` on the monotonic clock, or from now."""
    if config.source and camera_kind(config.source):
        return LiveSource(config, connector(config), origin or time.monotonic())
    return open_stored(config)


def open_stored(config: Config) -> StoredSource:
    """A video, or a folder of clips or of pictures, for work that a camera cannot serve."""
    from scenegaze.sources.clips import CLIP_SUFFIXES, ClipFolder
    from scenegaze.sources.images import PICTURE_SUFFIXES, ImageFolder
    from scenegaze.sources.video import VideoFile, is_overlay

    if not config.source:
        raise ScenegazeError(
            "no video or camera was given; name one, or set 'source' in the config"
        )
    require(
        not camera_kind(config.source),
        "this needs a video file or a folder, not a camera; record the camera first",
    )
    set_up_opencv()
    path = Path(config.source)
    shaper = Shaper(path, config.picture)

    def open_video(file: Path) -> VideoFile:
        return VideoFile(file, config.fps, config.threads, shaper)

    if not path.is_dir():
        return open_video(path)
    pictures, clips = files_in(path, PICTURE_SUFFIXES), files_in(path, CLIP_SUFFIXES)
    clips = [clip for clip in clips if not is_overlay(clip)]
    require(pictures or clips, f"{path} holds no pictures or videos; give a folder of either")
    if len(pictures) > _THUMBNAILS * len(clips):
        return ImageFolder(path, pictures, config.fps, shaper)
    zone = ZoneInfo(config.timezone) if config.timezone else None
    return ClipFolder(path, clips, open_video, zone)


def first_frame(config: Config) -> np.ndarray:
    """From one attempt at any source. Raises with the cause if there is none."""
    if not (config.source and camera_kind(config.source)):
        with closing(open_stored(config)) as stored:
            return next(iter(stored))[1]
    connect = connector(config)
    try:
        with closing(connect()) as feed:
            return next(filter(None, feed)).take()
    except (ScenegazeError, cv2.error) as error:
        raise ScenegazeError(f"{redact(config.source)} {describe_error(error)}") from None
