"""Writes the overlay as an H.264 video that a browser plays."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.outputs import require_writable
from scenegaze.config.schema import Config
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.sinks.overlay import draw
from scenegaze.sources.video import OVERLAY_MARK, is_overlay

_TICK = Fraction(1, 1000)
_USUAL_FPS = 15.0
_LIMITED, _BT601 = 1, 6  # FFmpeg's colour tags, without which a browser guesses by the size


def require_overlay(path: Path, others: Iterable[Path | str | None], force: bool) -> None:
    """Call it before the work starts. `others` are the command's inputs and its other outputs."""
    require_writable(path, "an overlay", is_overlay, others, force)
    _require_mp4(path)


def _require_mp4(path: Path) -> None:
    require(path.suffix.lower() == ".mp4", f"{path}: an overlay's name must end in .mp4")


class OverlayVideo:
    """Each frame is shown at its record's time; `fps` only says for how long the last one is.

    The video is written beside `path`, for its owner alone, and takes that name at the end. What a
    failed run has drawn is kept only if it would replace nothing.
    """

    def __init__(self, path: Path, fps: float | None = None) -> None:
        _require_mp4(path)
        self._path = path.resolve() if path.is_symlink() else path.absolute()
        self._rate = Fraction(fps or _USUAL_FPS).limit_denominator(1001)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(".partial", f"{path.name}.", self._path.parent)
        os.close(descriptor)
        self._partial = Path(name)
        self._file = av.open(name, "w", "mp4", options={"movflags": "+faststart"})
        self._stream: av.VideoStream | None = None
        self._start_t, self._tick = 0.0, -1

    def write(self, result: FrameResult, config: Config, looking: dict[int, str]) -> None:
        assert result.picture is not None, "the pipeline must keep its pictures"
        self.add(result.record.t, draw(result.picture, result.record, config, looking))

    def add(self, t: float, picture: np.ndarray) -> None:
        """A picture of another size is scaled to that of the first."""
        picture = picture[: len(picture) & ~1, : picture.shape[1] & ~1]  # H.264's sides are even
        if self._stream is None:
            self._stream, self._start_t = self._new_stream(picture), t
        frame = av.VideoFrame.from_ndarray(picture, "bgr24")
        self._tick = max(self._tick + 1, round((t - self._start_t) / _TICK))
        frame.pts, frame.time_base = self._tick, _TICK
        with self._naming_the_file():
            self._mux(frame)

    def _new_stream(self, picture: np.ndarray) -> av.VideoStream:
        options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "21"}
        stream = self._file.add_stream("libx264", self._rate, options)
        stream.metadata["handler_name"] = OVERLAY_MARK  # which lies near the start of the file
        codec = stream.codec_context
        codec.height, codec.width = picture.shape[:2]
        codec.pix_fmt, codec.color_range, codec.colorspace = "yuv420p", _LIMITED, _BT601
        codec.time_base = stream.time_base = _TICK
        codec.thread_count = 1
        return stream

    def _mux(self, frame: av.VideoFrame | None) -> None:
        assert self._stream
        for packet in self._stream.encode(frame):
            packet.duration = round(1 / self._rate / _TICK)
            self._file.mux(packet)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise ScenegazeError(
                f"{self._path} could not be written in full ({error.strerror}); is the disk full?"
            ) from None

    def __enter__(self) -> "OverlayVideo":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            self._finish(may_replace=not failure)
        except ScenegazeError:
            if not failure:  # which is the one to tell
                raise
        finally:
            self._partial.unlink(missing_ok=True)

    def _finish(self, may_replace: bool) -> None:
        with self._naming_the_file(), self._file:
            if self._stream:
                self._mux(None)
        if self._stream and (may_replace or not self._path.exists()):
            with self._partial.open("rb") as written:
                os.fsync(written.fileno())
            self._partial.replace(self._path)
