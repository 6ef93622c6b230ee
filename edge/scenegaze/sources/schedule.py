"""Which of a video's frames is due when, worked out ahead of the decoder from packets alone."""

import heapq
import math
from collections import deque
from collections.abc import Iterator
from itertools import count, tee
from typing import NamedTuple

import av

from scenegaze.sources.decoding import Demuxer
from scenegaze.sources.timeline import Timeline

_REORDERED = 32  # no codec stores a frame further than this from where it is shown
_MOST_RETRIES = 100  # of reading on, after one unreadable piece of a file and another
_NEAR_HOLE = 4  # packets on each side of a hole, which may be shown just after a lost frame
_MOST_LOST = 2000  # frames in one hole; any more are a gap in the recording
_JPEG_END = b"\xff\xd9"


class _Place(NamedTuple):
    """A frame's place as the file tells it. They sort into the order shown."""

    rank: float
    packet: int
    is_key: bool
    stamp: float


class Slot(NamedTuple):
    """A frame's place in time."""

    packet: int  # its number, in the order stored, or -1 if it is lost
    is_key: bool
    t: float


def readable_packets(demuxer: Demuxer) -> Iterator[av.Packet]:
    """Reads on past damage to the container, where that can be done."""
    retries = 0
    while retries < _MOST_RETRIES:
        try:
            for packet in demuxer:
                retries = 0
                yield packet
            return
        except av.FFmpegError:
            retries, demuxer.has_failed = retries + 1, True


class Schedule:
    """Each decoded frame takes the next slot, once those of any lost frames have been passed."""

    def __init__(self, demuxer: Demuxer, fps: float | None) -> None:
        self._is_corrupt = self._is_reordered = self._lacks_stamps = False
        self._packets = self._bytes = self._swollen = 0
        self._near_holes: deque[int] = deque(maxlen=2 * _NEAR_HOLE * _REORDERED)
        stream = demuxer.stream
        rate = stream.codec_context.framerate or (demuxer.has_clock and stream.average_rate)
        stated_fps = float(rate or 0)
        for_times, places = tee(
            _with_lost(self._in_order_shown(demuxer), self._near_holes, stated_fps)
        )
        timeline = Timeline((place.stamp for place in for_times), stated_fps, fps)
        self.own_fps = timeline.own_fps
        self.packet_bytes = self._bytes / max(1, self._packets)  # on average, near the start
        self._coming = (Slot(p.packet, p.is_key, t) for p, t in zip(places, timeline, strict=False))
        self._due: deque[Slot] = deque()

    def _in_order_shown(self, demuxer: Demuxer) -> Iterator[_Place]:
        waiting: list[_Place] = []
        rank = last_dts = -math.inf
        is_raw, codec = not demuxer.has_clock, demuxer.stream.codec_context.name
        holes = 0
        for number, packet in enumerate(readable_packets(demuxer)):
            self._packets, self._bytes = number + 1, self._bytes + packet.size
            self._is_corrupt |= packet.is_corrupt
            self._swollen += is_raw and _is_swollen(packet, codec)
            if packet.is_discard:  # cut off by an edit list
                continue
            pts, dts = packet.pts, packet.dts
            set_back = dts is not None and dts < last_dts
            while len(waiting) > (0 if set_back else _REORDERED):
                yield heapq.heappop(waiting)
            last_dts = last_dts if dts is None else dts
            self._is_reordered |= pts is not None and pts < rank and not set_back
            self._lacks_stamps |= pts is None
            ticks = dts if pts is None else pts
            rank = rank if ticks is None else ticks
            if demuxer.holes > holes:
                holes = demuxer.holes
                self._near_holes.extend(range(number - _NEAR_HOLE, number + _NEAR_HOLE))
            place = _Place(rank, number, packet.is_keyframe, demuxer.seconds(ticks))
            heapq.heappush(waiting, place)
        yield from sorted(waiting)

    @property
    def is_damaged(self) -> bool:
        """In a way that the decoder may not notice. What most packets show is the camera's way."""
        return self._is_corrupt or 0 < self._swollen < self._packets / 4

    def knows_order(self, reorder_depth: int) -> bool:
        """Whether each frame's slot is that of its own packet. If not, frames are only counted."""
        return not reorder_depth or (self._is_reordered and not self._lacks_stamps)

    def peek(self, index: int = 0) -> Slot | None:
        if index == len(self._due) and (slot := next(self._coming, None)):
            self._due.append(slot)
        return self._due[index] if index < len(self._due) else None

    def take(self) -> Slot | None:
        return self._due.popleft() if self._due or self.peek() else None

    def pass_lost(self, packet: int, reorder_depth: int) -> int | None:
        """Passes the slots before that of this packet's frame, and counts them. None if it has
        no slot."""
        if (slot := self.peek()) and slot.packet == packet:
            return 0
        # Without stamps to tell the order, a frame can be shown a little before its packet's turn.
        slack = 0 if self.knows_order(reorder_depth) else reorder_depth
        for index in count():
            slot = self.peek(index)
            if slot is None or slot.packet > packet + _REORDERED:
                break
            if slot.packet == packet:
                return self._pass(max(0, index - slack))
        return None

    def pass_unplaced(self, reorder_depth: int) -> int:
        """For a packet that could not be decoded, where `pass_lost` would not find its slot."""
        return int(not self.knows_order(reorder_depth) and self.take() is not None)

    def pass_to_key_frame(self, t: float, first_packet: int) -> int:
        """Passes the slots before the last key frame up to `t`, unless that is stored before
        `first_packet`, and counts them."""
        passed = index = 0
        while (slot := self.peek(index)) and slot.t <= t:
            if slot.is_key and slot.packet >= first_packet:
                passed, index = passed + self._pass(index), 0
            index += 1
        return passed

    def _pass(self, slots: int) -> int:
        for _ in range(slots):
            self._due.popleft()
        return slots


def _with_lost(
    places: Iterator[_Place], near_holes: deque[int], stated_fps: float
) -> Iterator[_Place]:
    """Adds places for the frames that a hole in the file held."""
    last = math.nan
    for place in places:
        if place.packet in near_holes and (place.stamp - last) * stated_fps < _MOST_LOST:
            for lost in range(1, round((place.stamp - last) * stated_fps)):
                yield _Place(place.rank, -1, False, last + lost / stated_fps)
        last = place.stamp
        yield place


def _is_swollen(packet: av.Packet, codec: str) -> bool:
    """Whether a raw stream's packet runs on into a frame whose start has been wiped out."""
    data = bytes(packet)
    if codec == "mjpeg":
        return data.count(_JPEG_END) > 1 + (b"Exif" in data[:64])  # which may hold a thumbnail
    return codec in ("h264", "hevc") and bytes(8) in data
