"""Frames from a recorder's folder of clips, as one video."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, tzinfo
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.sources.stored import Lazy, StoredSource
from scenegaze.sources.video import VideoFile

log = logging.getLogger(__name__)

CLIP_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".flv", ".asf", ".wmv", ".dav"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg"),
)
# As in 2027-03-01_09-30-00, 20270301T0930 or 2027-03-01 09.
_DATED = re.compile(
    r"(?<!\d)(20\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)(?:\D?(\d\d)(?:\D?(\d\d))?)?", re.ASCII
)
_UNIX = re.compile(r"(?<!\d)[12]\d{9}(?!\d)", re.ASCII)
_ROUNDING_S = 1e-5
_WITHIN_S = 2.0, 60.0, 3600.0  # how nearly a name tells a time, with 0, 1 or 2 fields left out


class _Start(NamedTuple):
    unix: float
    within_s: float


def _named_start(clip: Path, zone: tzinfo | None) -> _Start | None:
    if found := _DATED.search(clip.stem):
        year, month, day, hour, minute, second = (int(field or 0) for field in found.groups())
        try:
            start = datetime(year, month, day, hour, minute, second, tzinfo=zone)
            return _Start(start.timestamp(), _WITHIN_S[found.groups().count(None)])
        except ValueError:
            pass
    found = _UNIX.search(clip.stem)
    return _Start(int(found[0]), _WITHIN_S[0]) if found else None


class ClipFolder(StoredSource):
    """If every clip's name tells when it began, the time between clips is a gap. Otherwise each
    follows straight on from the last. A clip that cannot be read is skipped."""

    def __init__(
        self,
        path: Path,
        clips: list[Path],
        open_clip: Callable[[Path], VideoFile],
        zone: tzinfo | None,
    ) -> None:
        super().__init__(path)
        starts = {clip: start for clip in clips if (start := _named_start(clip, zone))}
        self._starts = starts if len(starts) == len(clips) else {}
        if self._starts:
            clips = sorted(clips, key=lambda clip: starts[clip].unix)
            for a, b in pairwise(clips):
                require(
                    starts[a] != starts[b] or starts[a].within_s > _WITHIN_S[0],
                    f"{a} and {b.name} begin at the same time; keep one camera's clips in a folder",
                )
        self._videos = self._opened(clips, open_clip)
        self._first = self._video = first = next(self._videos)
        sizes = [clip.stat().st_size for clip in clips[clips.index(first.path) :]]
        self.fps, self.frames = first.fps, round(first.frames * sum(sizes) / sizes[0])
        self.duration_s = first.duration_s * sum(sizes) / sizes[0]
        if self._starts:
            last_s = first.duration_s * sizes[-1] / sizes[0]
            self.duration_s = starts[clips[-1]].unix - self.began_unix + last_s
        self._unread = self._joined()

    @property
    def began_unix(self) -> float:
        first = self._first
        return self._starts[first.path].unix if self._starts else first.began_unix

    def close(self) -> None:
        super().close()
        self._video.close()

    @staticmethod
    def _opened(clips: list[Path], open_clip: Callable[[Path], VideoFile]) -> Iterator[VideoFile]:
        """Raises if none can be read."""
        refusals, has_read = [], False
        for clip in clips:
            try:
                video = open_clip(clip)
            except ScenegazeError as error:
                refusals.append(error)
                video = None
            has_read |= video is not None
            while has_read and refusals:
                log.warning("%s; for now it is skipped", refusals.pop(0))
            if video:
                yield video
        if not has_read:
            raise refusals[0]

    def _joined(self) -> Iterator[Lazy]:
        count, start_t = 0, 0.0
        video: VideoFile | None = self._first
        while video:
            if named := self._starts.get(video.path):
                named_t = named.unix - self.began_unix
                start_t = named_t if named_t - start_t > named.within_s else start_t
            dropped_before, self._video = self.dropped, video
            with closing(video):
                video.skip_to(self._from_t - start_t - _ROUNDING_S)
                for t, take in video.lazily():
                    self.dropped = dropped_before + video.dropped
                    yield count + video.frame_number, round(start_t + t, 6), take
                    video.skip_to(self._from_t - start_t - _ROUNDING_S)
            self.dropped = dropped_before + video.dropped
            count, start_t = count + video.frame_number + 1, start_t + video.now() + 1 / video.fps
            video = next(self._videos, None)
