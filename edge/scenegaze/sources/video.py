"""Frames and their true times, from a video file."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path

import av

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.limits import FPS_RANGE, MAX_SIDE_PX
from scenegaze.base.outputs import marked
from scenegaze.config.source import PictureConfig
from scenegaze.sources.decoding import Decoder, Demuxer
from scenegaze.sources.schedule import Schedule, readable_packets
from scenegaze.sources.shaping import Shaper
from scenegaze.sources.stored import Lazy, StoredSource

log = logging.getLogger(__name__)

OVERLAY_MARK = "scenegaze overlay"  # the name of the track, in a video that we drew
is_overlay = marked(OVERLAY_MARK.encode())
_UNREADABLE = (
    "cannot be read as a video; check that it is whole and at most "
    f"{MAX_SIDE_PX} pixels a side, or convert it to MP4"
)
_STILL_FPS = 1.0  # of a single picture, which has no rate
_SOUND_S = 1.0


def open_file(path: Path) -> Demuxer:
    try:
        # An absolute path and no pattern, so that FFmpeg takes the name for one file's.
        return Demuxer(str(path.resolve()), {"pattern_type": "none"})
    except PermissionError:
        raise ScenegazeError(f"{path} is closed to this user; check its owner") from None
    except (av.FFmpegError, ScenegazeError):
        raise ScenegazeError(f"{path} {_UNREADABLE}") from None


class VideoFile(StoredSource):
    """Every frame that can be decoded, at its true time. `fps` overrides the file's clock."""

    def __init__(
        self, path: Path, fps: float | None = None, threads: int = 1, shaper: Shaper | None = None
    ) -> None:
        require(path.is_file(), f"{path} is not a file; give the path of a video")
        super().__init__(path)
        self._packets, self._is_smeared = 0, False
        shaper = shaper or Shaper(path, PictureConfig())
        self._files = ExitStack()
        with ExitStack() as files:
            # The second reader runs ahead for the stamps, so that no packet has to be held.
            self._demuxer = files.enter_context(closing(open_file(path)))
            self._schedule = Schedule(files.enter_context(closing(open_file(path))), fps)
            self._decoder = Decoder(self._demuxer, threads, shaper, reuses=True)
            self.fps = fps or self._own_fps()
            self.frames, self.duration_s = self._claimed_length()
            decoded = self._decoded()
            if (first := next(decoded, None)) is None:
                raise ScenegazeError(f"{path} {_UNREADABLE}")
            self._unread = chain([(0, 0.0, first[2]().view)], decoded)
            self.size, self._files = shaper.size, files.pop_all()

    def close(self) -> None:
        super().close()
        self._files.close()

    def _own_fps(self) -> float:
        require(self._schedule.peek(0) and self._decoder.codec.width, f"{self.path} {_UNREADABLE}")
        fps = self._schedule.own_fps or (0 if self._schedule.peek(1) else _STILL_FPS)
        claim = f"claims {fps:g} frames a second" if fps else "does not state its frame rate"
        require(
            FPS_RANGE[0] <= fps <= FPS_RANGE[1],
            f"{self.path} {claim}; give the true rate with --fps",
        )
        return fps

    def _claimed_length(self) -> tuple[int, float]:
        """In frames and in seconds. A raw stream's is judged from its size."""
        frames, own_fps = self._demuxer.stream.frames, self._schedule.own_fps
        periods = self._demuxer.duration_s * own_fps
        frames = frames or round(
            periods or self.path.stat().st_size / max(1, self._schedule.packet_bytes)
        )
        return frames, (periods or frames) / self.fps

    def _decoded(self) -> Iterator[Lazy]:
        schedule, decoder = self._schedule, self._decoder
        number, t, start_t = 0, 0.0, math.nan
        skipped_to, resume_at, has_jumped = 0.0, 0, False
        for index, packet in enumerate(chain(readable_packets(self._demuxer), [None])):
            if self._from_t > skipped_to:
                skipped_to = self._from_t
                if passed := schedule.pass_to_key_frame(start_t + skipped_to, index):
                    decoder.codec.flush_buffers()
                    key = schedule.peek()
                    assert key
                    number, resume_at, has_jumped = number + passed, key.packet, True
            if packet is not None:
                self._packets += 1
                if index < resume_at:
                    continue
                packet.pts = index  # its frame comes out with this
            if (frames := decoder.decode(packet)) is None:
                self.dropped += schedule.pass_unplaced(decoder.codec.reorder_depth)
            for frame in frames or ():
                depth = decoder.codec.reorder_depth
                lost = 0 if frame.pts is None else schedule.pass_lost(frame.pts, depth)
                if lost is None and (has_jumped or schedule.knows_order(depth)):
                    continue  # its time has passed, after a jump or through damage
                has_jumped = False
                if lost and not frame.interlaced_frame:  # whose fields can be a packet each
                    self.dropped += lost
                self._is_smeared |= frame.is_corrupt
                slot = schedule.take()
                t = slot.t if slot else t + 1 / self.fps
                start_t = start_t if number else t
                yield number, round(t - start_t, 6), partial(decoder.picture, frame)
                number += 1
        self.dropped += sum(1 for _ in iter(schedule.take, None))
        if number:
            self._warn_of_damage(t - start_t)
        self.close()

    def _warn_of_damage(self, read_s: float) -> None:
        if (
            self.dropped
            or self._is_smeared
            or self._schedule.is_damaged
            or self._demuxer.has_failed
        ):
            skipped = f"{self.dropped} of its frames had to be skipped, and " * bool(self.dropped)
            log.warning("%s is damaged: %ssome frames may be smeared or lost", self.path, skipped)
        stated_s = self._demuxer.stated_s * self._schedule.own_fps / self.fps
        # Unless the frames are counted, the length is the whole file's, and sound often runs on.
        slack_s = _SOUND_S if len(self._demuxer.container.streams) > 1 else 2.5 / self.fps
        slack_s = 0.5 / self.fps if self._demuxer.stream.frames else slack_s
        if self._packets < self.frames and read_s + 1 / self.fps < stated_s - slack_s:
            log.warning(
                "%s ended after %d of the %d frames that it claims; it may be cut short or damaged",
                *(self.path, self._packets, self.frames),
            )
