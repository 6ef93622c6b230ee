"""Records that wait for a reader, in bounded memory."""

import threading
from collections import deque

FRAME_BYTES = 1 << 19
EVENT_BYTES = 1 << 21
_OVERHEAD = 130  # what Python spends on each entry


class Backlog:
    """First in, first out. Frames and events each have their own quota of bytes, so that no
    number of frames pushes out an event. Past a quota, its oldest records are dropped."""

    def __init__(self) -> None:
        self.dropped = 0
        self._lock = threading.Lock()
        self._queues: tuple[deque[tuple[int, bytes]], ...] = deque(), deque()
        self._free_bytes = [FRAME_BYTES, EVENT_BYTES]
        self._count = 0

    def __len__(self) -> int:
        return len(self._queues[0]) + len(self._queues[1])

    def put(self, data: bytes, is_event: bool) -> None:
        with self._lock:
            self._count += 1
            self._queues[is_event].append((self._count, data))
            self._free_bytes[is_event] -= len(data) + _OVERHEAD
            while self._free_bytes[is_event] < 0:
                self._pop(is_event)
                self.dropped += 1

    def take(self, size: int) -> list[bytes]:
        """The oldest record, if there is one, and as many more as fit in `size` bytes."""
        frames, events = self._queues
        batch: list[bytes] = []
        with self._lock:
            while frames or events:
                is_event = not frames or (bool(events) and events[0] < frames[0])
                size -= len(self._queues[is_event][0][1])
                if batch and size < 0:
                    break
                batch.append(self._pop(is_event))
        return batch

    def _pop(self, is_event: bool) -> bytes:
        _, data = self._queues[is_event].popleft()
        self._free_bytes[is_event] += len(data) + _OVERHEAD
        return data
