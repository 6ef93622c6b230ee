"""FFmpeg, through PyAV: the one way in which files and network cameras are read."""

import math
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.container import Flags, InputContainer
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter

from scenegaze.base.errors import require
from scenegaze.base.limits import MAX_SIDE_PX
from scenegaze.sources.shaping import Shaper

# A larger picture is refused from its header, before any memory is taken for it.
_LIMIT = {"max_pixels": str((MAX_SIDE_PX + 64) * MAX_SIDE_PX)}
# Python 3.10 has only PyAV 17, which cannot convert into a given frame, and refuses a file whose
# title is not UTF-8 unless it is told not to.
_IS_OLD_PYAV = av.__version__ < "19"
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if _IS_OLD_PYAV else {}
_HEADER_BYTES = 64  # the most that lies between two packets of a sound Matroska or FLV file
_UNSPECIFIED = 2  # as a colour tag
_MATRICES = 1, 4, 5, 6, 7, 9  # the colour matrices that are converted: BT.601, 709, 2020 and kin


class Demuxer:
    """The packets of a file's or a camera's video. Raises `av.FFmpegError`, whose own text can
    hold a password, or an error whose message needs the source's name before it. `form` names the
    container where FFmpeg is not to guess it."""

    def __init__(
        self,
        address: str,
        options: dict[str, str],
        timeout_s: tuple[float, float] | None = None,
        form: str | None = None,
    ) -> None:
        self.container: InputContainer = av.open(
            address, "r", form, options=_LIMIT | options, timeout=timeout_s, **_LENIENT
        )
        try:
            videos = [s for s in self.container.streams.video if s.codec_context]
            # FFmpeg shows a text file as a film of its letters.
            require(videos and self.container.format.name != "tty", "holds no video")
        except BaseException:
            self.close()
            raise
        self.stream = min(videos, key=lambda s: bool(s.disposition & s.disposition.attached_pic))
        if self.stream.codec_context.name in ("h264", "hevc"):
            self.container.flags &= ~Flags.gen_pts.value  # its guesses at missing stamps are wrong
        kind = self.container.format
        self.is_pictures = kind.name.endswith(("_pipe", "image2", "image2pipe", "jpeg"))
        # For pictures and raw streams, FFmpeg makes stamps up at 25 a second.
        self.has_clock = not (self.is_pictures or kind.flags & av.format.Flags.no_timestamps.value)
        # These skip damage in silence, and hold little but packets: unused bytes give it away.
        self._is_dense, self.holes = kind.name.startswith(("matroska", "flv")), 0
        self.has_failed = False  # for a reader that goes on after an error to note it
        self._tick_s = float(self.stream.time_base or 0) if self.has_clock else math.nan
        end, start = self.container.duration or 0, self.container.start_time or 0
        whole_s = (end - start if end > start > 0 else end) / av.time_base
        own_s = self.seconds(self.stream.duration or None)
        self.duration_s = max(0, own_s if own_s > 0 else whole_s) if self.has_clock else 0.0
        # What the header promises. A transport stream has none, and its length is only guessed.
        counted_s = self.stream.frames / float(self.stream.average_rate or math.inf)
        is_guessed = kind.flags & av.format.Flags.ts_discont.value
        self.stated_s = 0.0 if is_guessed else max(self.duration_s, counted_s)

    def seconds(self, stamp: int | None) -> float:
        """NaN if there is no stamp, or it is made up."""
        return math.nan if stamp is None else stamp * self._tick_s

    def __iter__(self) -> Iterator[av.Packet]:
        index, end = self.stream.index, math.inf
        for packet in self.container.demux(*([] if self._is_dense else [self.stream])):
            if not packet.size:
                if packet.dts is None:  # PyAV's mark of the end
                    return
                continue
            if self._is_dense and packet.pos is not None:
                self.holes += packet.pos - end > _HEADER_BYTES
                end = (packet.pos if end == math.inf else max(end, packet.pos)) + packet.size
            if packet.stream_index == index:
                yield packet

    def close(self) -> None:
        self.container.close()


class Decoder:
    """Makes frames of a demuxer's packets, and BGR pictures of those frames. With `reuses`, each
    picture may be written over the last, which spares memory and the time to map it."""

    def __init__(
        self, demuxer: Demuxer, threads: int, shaper: Shaper, reuses: bool = False
    ) -> None:
        self.codec = codec = demuxer.stream.codec_context
        codec.thread_count, codec.thread_type, codec.options = threads, "AUTO", dict(_LIMIT)
        self._shaper, self._reformatter = shaper, VideoReformatter()
        self._first_tag = demuxer.stream.sample_aspect_ratio
        self._first_size, self._size = (codec.width, codec.height), (0, 0)
        self._tags = 1.0, 0, False
        self._reuses = reuses and not _IS_OLD_PYAV
        self._bgr: tuple[av.VideoFrame, np.ndarray] | None = None

    def decode(self, packet: av.Packet | None) -> list[av.VideoFrame] | None:
        """None if the packet is damaged. With no packet, the frames that are still held."""
        try:
            return self.codec.decode(packet)
        except av.FFmpegError:
            return None

    def picture(self, frame: av.VideoFrame) -> np.ndarray:
        # Cheap cameras fill these tags with values that the converter refuses.
        frame.color_trc = frame.color_primaries = _UNSPECIFIED
        if frame.colorspace not in _MATRICES:
            frame.colorspace = _UNSPECIFIED
        size = frame.width, frame.height
        if size != self._size:
            self._size, self._bgr = size, None
            # The container's tag overrules the codec's, but it is only of the first size.
            tag = self._first_tag if size == self._first_size else self.codec.sample_aspect_ratio
            self._tags = float(tag or 1), *_orientation(frame)
        if self._bgr:
            bgr, pixels = self._bgr
            self._reformatter.reformat_to(frame, bgr, threads=1)
        else:
            bgr = self._reformatter.reformat(frame, format="bgr24", threads=1)
            pixels = bgr.to_ndarray()
            # PyAV converts only into rows of whole vectors, and a BGR frame is the decoder's own.
            if self._reuses and frame.width % 16 == 0 and frame.format.name != "bgr24":
                self._bgr = bgr, pixels
        return self._shaper.shaped(pixels, *self._tags)


def _orientation(frame: av.VideoFrame) -> tuple[int, bool]:
    """The clockwise turn that the frame's display matrix asks for, and any mirroring after it."""
    # Not `frame.side_data`, which ties the frame in a cycle and so holds on to its memory.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return 0, False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    mirrored = a * d < b * c
    return 90 * round(math.degrees(math.atan2(b, -a if mirrored else a)) / 90), mirrored
