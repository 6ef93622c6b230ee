"""The bounded-lag filter: a chain for each live track, and when its estimates become final."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memmove

from scenegaze.coarse._chain cimport (
    BINS, Chain, Frame, Tables, directions, pull, push, summarise_one, tables)

import numpy as np

from scenegaze.coarse._chain import MAX_GAP_S

cdef enum:
    MAX_TREES = 256

MOST_TREES = MAX_TREES  # the leaves that a track keeps, and that add up in 16 bits

cdef double max_gap_s = MAX_GAP_S
cdef double TICK_S = 1e-6  # times closer than this are the same time

cdef struct Track:
    int64_t id
    Chain chain
    bint seen  # whether `leaves` are those of the last frame
    int32_t leaves[MAX_TREES]
    Py_ssize_t row  # in this call's input, or -1


cdef class Filter:
    """The chains of all live tracks. An estimate rests on the frames up to `lag_s` after it."""

    cdef object model
    cdef Tables m
    cdef public double lag_s
    cdef Track* tracks
    cdef Py_ssize_t live, capacity
    cdef dict slots  # track id to its place in `tracks`

    def __cinit__(self, model, double lag_s):
        self.model, self.m, self.lag_s, self.slots = model, tables(model), lag_s, {}

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.live):
            free(self.tracks[i].chain.frames)
        free(self.tracks)

    def __len__(self):
        return self.live

    @property
    def frames_held(self):
        return sum([self.tracks[i].chain.capacity for i in range(self.live)])

    cdef Track* _find(self, int64_t id) except NULL:
        cdef Track* track
        cdef Py_ssize_t slot = self.slots.get(id, -1)
        if slot >= 0:
            return self.tracks + slot
        if self.live == self.capacity:
            track = <Track*>realloc(self.tracks, (2 * self.capacity + 8) * sizeof(Track))
            if track == NULL:
                raise MemoryError()
            self.tracks, self.capacity = track, 2 * self.capacity + 8
        track = self.tracks + self.live
        track.id, track.seen, track.row = id, False, -1
        track.chain.frames, track.chain.pending, track.chain.capacity = NULL, 0, 0
        track.chain.started, track.chain.last.t = False, 0
        self.slots[id] = self.live
        self.live += 1
        return track

    cdef void _forget(self, Py_ssize_t slot):
        free(self.tracks[slot].chain.frames)
        del self.slots[self.tracks[slot].id]
        self.live -= 1
        if slot < self.live:
            self.tracks[slot] = self.tracks[self.live]
            self.slots[self.tracks[slot].id] = slot

    cdef Py_ssize_t _release(self, Track* track, double until, Py_ssize_t n, int64_t[::1] ids,
                             double[:, ::1] values) noexcept nogil:
        """Writes the track's estimates for times up to `until` from row n on; returns the new n."""
        cdef Chain* chain = &track.chain
        cdef Py_ssize_t i, count = 0
        cdef float p[BINS]
        while count < chain.pending and chain.frames[count].t <= until:
            count += 1
        if count:
            pull(&self.m, chain, count)
            for i in range(count):
                ids[n + i], values[n + i, 0] = track.id, chain.frames[i].t
                directions(&self.m, chain.frames + i, p)
                summarise_one(p, chain.frames[i].origin, &values[n + i, 1])
                values[n + i, 4] = chain.frames[i].origin * 360 / BINS
                memcpy(&values[n + i, 5], p, BINS * sizeof(float))
            chain.pending -= count
            memmove(chain.frames, chain.frames + count, chain.pending * sizeof(Frame))
        return n + count

    cdef tuple _room(self, Py_ssize_t rows):
        cdef Py_ssize_t i
        for i in range(self.live):
            rows += self.tracks[i].chain.pending
        return np.empty(rows, np.int64), np.empty((rows, 5 + BINS // 2))

    def update(self, double t, const int64_t[::1] track_ids, const double[:, ::1] velocity,
               const float[:, ::1] log_like, const int32_t[:, ::1] leaves, const uint8_t[::1] visible,
               const float[:, ::1] more):
        """One frame of distinct tracks. `more` is None, or a second image factor.

        Returns ids, and rows of t, yaw, confidence, interval and
        origin that end with the posterior, as 32 floats of single precision."""
        cdef Track* track
        cdef Py_ssize_t i, row, tree, n = 0
        cdef int changed
        cdef bint room = True, has_more = more is not None
        cdef double due = t - self.lag_s
        for row in range(track_ids.shape[0]):
            self._find(track_ids[row]).row = row
        id_array, value_array = self._room(track_ids.shape[0])
        cdef int64_t[::1] ids = id_array
        cdef double[:, ::1] values = value_array
        with nogil:
            for i in range(self.live):
                track = self.tracks + i
                if t - track.chain.last.t > max_gap_s:
                    n = self._release(track, INFINITY, n, ids, values)
                    track.chain.started = False
                n = self._release(track, due - TICK_S, n, ids, values)
                row, track.row = track.row, -1
                if row >= 0:
                    changed = -1
                    if track.seen and visible[row]:
                        changed = 0
                        for tree in range(self.m.trees):
                            changed += track.leaves[tree] != leaves[row, tree]
                    track.seen = visible[row]
                    memcpy(track.leaves, &leaves[row, 0], self.m.trees * sizeof(int32_t))
                    room &= push(&self.m, &track.chain, t, &velocity[row, 0],
                                  &log_like[row, 0] if visible[row] else NULL,
                                  &more[row, 0] if has_more else NULL, changed)
                n = self._release(track, due + TICK_S, n, ids, values)
        for i in range(self.live - 1, -1, -1):
            if not self.tracks[i].chain.started:
                self._forget(i)
        if not room:
            raise MemoryError()
        return id_array[:n].copy(), value_array[:n].copy()  # a view would keep all the room

    def end(self, track_ids):
        """Releases and forgets these tracks, or all for None. Returns what `update` does."""
        cdef Py_ssize_t slot, n = 0
        ids, values = self._room(0)
        for id in list(self.slots) if track_ids is None else track_ids:
            slot = self.slots.get(id, -1)
            if slot >= 0:
                n = self._release(self.tracks + slot, INFINITY, n, ids, values)
                self._forget(slot)
        return ids[:n].copy(), values[:n].copy()
