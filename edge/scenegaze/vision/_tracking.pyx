"""The tracker's arithmetic: a Kalman filter for each person, and what a match would cost.

A person is the middle of their box's top, with its width and height. The top stays put when legs go
behind a counter, as a centre would not. Lengths are judged in statures, and times in seconds.
A detection is a row of its box, its head's box (or NaN) and its score.
"""

from libc.math cimport NAN, fabs, hypot, isnan, log
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

import numpy as np

cdef enum:
    BANDS = 6  # of clothing, from head to foot
    COLOURS = 18

# Deviations of x, y, width and height, in statures.
cdef double[4] MEASUREMENT_SD = [0.035, 0.035, 0.12, 0.12]
cdef double[4] ACCELERATION_SD = [0.22, 0.12, 0.03, 0.04]
cdef double[4] START_RATE_SD = [0.9, 0.5, 0.02, 0.08]
cdef double PACE_SD = 1.4  # of their speed, by which walkers change it for each second between frames
cdef double GATE = 16  # the largest squared Mahalanobis distance of a match
cdef double RESIZE = 1.7  # and its largest change of stature
# And its largest mean change of colour: some levels, and a multiple of the track's usual change.
cdef double UNLIKE = 10, UNLIKE_USUAL = 2, FIRST_USUAL = 16
cdef double LEVEL_COST = 0.28  # of each level of that change
cdef double MISSED_COST = 1.5  # so that a hidden person does not take the head of whoever hides them
cdef double SURE = 0.6  # the score that confirms a newcomer at once, on a slow camera
cdef double SHOW_S = 0.3  # how long a missed person is still reported, at their predicted place
cdef double HIDDEN_S = 0.6  # while someone nearer covers that place
cdef double STANDING_S = 1.1  # or if they stood, and had been followed for twice as long
cdef double SEARCH_S = 1.2  # how long the detector keeps looking for a missed walker
cdef double WALKER_KEEP_S = 2.5  # and how long one can come back
cdef double STANDING = 0.1  # statures a second
cdef double SAME_HEAD = 0.08  # statures between two tops that are one person's
cdef double PART = 0.75  # of a box that lies in another, if it is only a part of that person
cdef double SLIVER = 0.29  # the width over the height of someone half beyond the frame's side
cdef double EDGE_PX = 3

cdef struct Track:
    int64_t id
    bint confirmed, missed, standing
    double first_t, seen_t
    double value[4]
    double rate[4]
    double covariance[4][3]  # the value's variance, its covariance with the rate, the rate's
    double head[4]  # its corner from the top of the box, and its sides; or NaN
    float colours[COLOURS]
    double usual_change  # of the colours, at a match


cdef inline double _stature(double width, double height) noexcept nogil:
    return max(height, 2 * width, 1)


cdef inline void _box(const Track* track, double* out) noexcept nogil:
    out[2], out[3] = max(track.value[2], 1), max(track.value[3], 1)
    out[0], out[1] = track.value[0] - out[2] / 2, track.value[1]


cdef inline void _value(const double* box, double* out) noexcept nogil:
    out[0], out[1], out[2], out[3] = box[0] + box[2] / 2, box[1], box[2], box[3]


cdef inline double _overlap(const double* a, const double* b) noexcept nogil:
    return (max(0, min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0]))
            * max(0, min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])))


cdef inline bint _same_head(const double* a, const double* b) noexcept nogil:
    """Of two values."""
    return hypot(a[0] - b[0], a[1] - b[1]) < SAME_HEAD * _stature(min(a[2], b[2]), min(a[3], b[3]))


cdef inline double _unlike(const Track* track, const float* colours) noexcept nogil:
    cdef float total = 0
    cdef int k
    for k in range(COLOURS):
        total += fabs(track.colours[k] - colours[k])
    return total / COLOURS


def colours(const uint8_t[:, :, ::1] frame, const double[:, ::1] found):
    """Each detection's mean colours in six bands, from 4x4 pixels down the middle of each."""
    array = np.zeros((found.shape[0], COLOURS), np.float32)
    cdef float[:, ::1] out = array
    cdef Py_ssize_t i, row, column, c, x, y
    with nogil:
        for i in range(found.shape[0]):
            for row in range(4 * BANDS):
                y = _within(found[i, 1] + found[i, 3] * 0.9 * (row + 0.5) / (4 * BANDS), frame.shape[0])
                for column in range(4):
                    x = _within(found[i, 0] + found[i, 2] * (0.35 + 0.1 * column), frame.shape[1])
                    for c in range(3):
                        out[i, row // 4 * 3 + c] += frame[y, x, c] / <float>16
    return array


cdef inline Py_ssize_t _within(double position, Py_ssize_t size) noexcept nogil:
    return <Py_ssize_t>min(position, size - 1) if position > 0 else 0


cdef class Tracks:
    """In rising order of id."""

    cdef Track* tracks
    cdef Py_ssize_t count
    cdef double t, keep_s
    cdef bint slow  # whether frames are so far apart that someone may be clear in only one
    cdef double frame[4]
    cdef readonly int64_t last_id

    def __cinit__(self, double width, double height, int64_t last_id, double keep_s):
        self.frame, self.last_id, self.keep_s = [0, 0, width, height], last_id, keep_s

    def __dealloc__(self):
        free(self.tracks)

    def has_newcomers(self):
        return any([not self.tracks[i].confirmed for i in range(self.count)])

    def advance(self, double t):
        """Someone who is lost while standing is expected where they stood."""
        cdef double dt = t - self.t, noise, pace
        cdef double* c
        cdef Track* track
        cdef Py_ssize_t i, k, kept = 0
        self.t, self.slow = t, dt > SHOW_S
        for i in range(self.count):
            track = self.tracks + i
            if t - track.seen_t > (self.keep_s if track.standing else WALKER_KEEP_S):
                continue
            if not (track.standing and t - track.seen_t > SEARCH_S):
                pace = PACE_SD * min(0.5, dt) * hypot(track.rate[0], track.rate[1]) / _stature(track.value[2], track.value[3])
                for k in range(4):
                    c, noise = track.covariance[k], (ACCELERATION_SD[k] ** 2 + (k < 2) * pace ** 2) * dt
                    track.value[k] += dt * track.rate[k] * (not (track.standing and track.missed))
                    c[0] += dt * (2 * c[1] + dt * c[2]) + noise * dt * dt / 3
                    c[1] += dt * c[2] + noise * dt / 2
                    c[2] += noise
            self.tracks[kept] = track[0]
            kept += 1
        self.count = kept

    def expected(self):
        array = np.empty((self.count, 4))
        cdef double[:, ::1] out = array
        cdef Py_ssize_t i, n = 0
        cdef Track* track
        for i in range(self.count):
            track = self.tracks + i
            if not track.missed or track.standing or self.t - track.seen_t <= SEARCH_S:
                _box(track, &out[n, 0])
                n += 1
        return array[:n]

    cdef bint _is_shown(self, const Track* track, const double* box):
        cdef double other[4]
        cdef double cover = 0, area = box[2] * box[3], lost_s = self.t - track.seen_t - 1e-6
        cdef double in_view = _overlap(box, self.frame) / area
        cdef Py_ssize_t i
        if box[2] < SLIVER * box[3] and (box[0] < EDGE_PX or box[0] + box[2] > self.frame[2] - EDGE_PX):
            return False
        if not track.missed:
            return in_view > 0.3
        if in_view < 0.9 or lost_s > max(HIDDEN_S, STANDING_S):
            return False
        for i in range(self.count):
            if not self.tracks[i].missed:
                if _same_head(track.value, self.tracks[i].value):
                    return False
                _box(self.tracks + i, other)
                cover += _overlap(box, other) * (box[1] + box[3] < other[1] + other[3])
        return (lost_s <= (HIDDEN_S if cover > 0.6 * area else SHOW_S)
                or track.standing and lost_s <= min(STANDING_S, (track.seen_t - track.first_t) / 2))

    def shown(self):
        """Ids; (2, N, 4) boxes and heads; and (2, N) whether each is found, and confirmed."""
        arrays = np.empty(self.count, np.int64), np.empty((2, self.count, 4)), np.empty((2, self.count), bool)
        cdef int64_t[::1] ids = arrays[0]
        cdef double[:, :, ::1] boxes = arrays[1]
        cdef uint8_t[:, ::1] flags = arrays[2]
        cdef double box[4]
        cdef Track* track
        cdef Py_ssize_t i, k, n = 0
        for i in range(self.count):
            track = self.tracks + i
            _box(track, box)
            if self._is_shown(track, box):
                ids[n], flags[0, n], flags[1, n] = track.id, not track.missed, track.confirmed
                for k in range(2):
                    boxes[0, n, k] = max(box[k], 0)
                    boxes[0, n, k + 2] = min(box[k] + box[k + 2], self.frame[k + 2]) - boxes[0, n, k]
                    boxes[1, n, k], boxes[1, n, k + 2] = track.value[k] + track.head[k], track.head[k + 2]
                n += 1
        return arrays[0][:n], arrays[1][:, :n], arrays[2][:, :n]

    def costs(self, const double[:, ::1] found, const float[:, ::1] colours):
        """(tracks, detections) of linking each pair."""
        array = np.full((self.count, found.shape[0]), 1e3)
        cdef double[:, ::1] out = array
        cdef double box[4]
        cdef double value[4]
        cdef double variance[4]
        cdef double vagueness, distance, part, unit, unlike, shared
        cdef Track* track
        cdef Py_ssize_t i, j, k
        for i in range(self.count):
            track, vagueness = self.tracks + i, 0
            _box(track, box)
            for k in range(4):
                variance[k] = track.covariance[k][0] + MEASUREMENT_SD[k] ** 2
                vagueness += (k < 2) * log(variance[k] / MEASUREMENT_SD[k] ** 2)
            for j in range(found.shape[0]):
                _value(&found[j, 0], value)
                unit, distance = _stature(max(box[2], value[2]), max(box[3], value[3])), 0
                if unit > RESIZE * _stature(min(box[2], value[2]), min(box[3], value[3])):
                    continue
                for k in range(4):
                    part = ((value[k] - track.value[k]) / unit) ** 2 / variance[k]
                    # A box jumps in size when legs go behind a counter, or a neighbour comes close.
                    distance += part if k < 2 else min(part, GATE / 3)
                shared = _overlap(box, &found[j, 0])
                distance = min(distance, 24 * (1 - shared / (box[2] * box[3] + value[2] * value[3] - shared)))
                if distance > GATE:
                    continue
                unlike = _unlike(track, &colours[j, 0])
                # Someone who is just where they should be may have stepped into other light.
                if unlike < UNLIKE + UNLIKE_USUAL * track.usual_change or not track.missed and distance < GATE / 8:
                    out[i, j] = (distance + vagueness + LEVEL_COST * unlike + 4 * (1 - found[j, 8])
                                 + 3 * (not track.confirmed) + MISSED_COST * track.missed)
        return array

    def update(self, const double[:, ::1] found, const float[:, ::1] colours,
               const int32_t[::1] partner, double start_score, double least_px):
        """`partner` is each track's detection, or -1. Strong ones that are nobody's start tracks."""
        cdef Track* track = <Track*>realloc(self.tracks, (self.count + found.shape[0] + 1) * sizeof(Track))
        cdef uint8_t[::1] taken = np.zeros(found.shape[0], np.uint8)
        cdef int64_t[::1] order = np.argsort(-np.asarray(found[:, 8]), kind="stable")
        cdef Py_ssize_t i, j, kept = 0
        if track == NULL:
            raise MemoryError()
        self.tracks = track
        for i in range(self.count):
            track, j = self.tracks + i, partner[i]
            track.missed = j < 0
            if j >= 0:
                self._measure(track, &found[j, 0], &colours[j, 0])
                taken[j] = True
        for i in range(self.count):
            if self.tracks[i].confirmed and not self._repeats(i):
                self.tracks[kept] = self.tracks[i]
                kept += 1
        self.count = kept
        for j in order:
            if (not taken[j] and found[j, 8] >= start_score
                    and found[j, 3] >= least_px and self._is_new(&found[j, 0])):
                self._start(&found[j, 0], &colours[j, 0])

    cdef bint _repeats(self, Py_ssize_t i):
        """Whether an older track was found on the same head. Earlier ones may have been moved."""
        cdef Track* track = self.tracks + i
        cdef Py_ssize_t k
        if track.missed:
            return False
        for k in range(i):
            if (self.tracks[k].id < track.id and not self.tracks[k].missed
                    and _same_head(self.tracks[k].value, track.value)):
                track.missed = True
                return self.t - track.first_t < SEARCH_S
        return False

    cdef bint _is_new(self, const double* found):
        """A part of someone who is followed is not a new person, unless it has a head of its own."""
        cdef double box[4]
        cdef double value[4]
        cdef Py_ssize_t i
        _value(found, value)
        for i in range(self.count):
            if not self.tracks[i].missed:
                _box(self.tracks + i, box)
                if _same_head(value, self.tracks[i].value) or (
                        isnan(found[4]) and _overlap(box, found) > PART * found[2] * found[3]):
                    return False
        return True

    cdef void _start(self, const double* found, const float* colours):
        cdef Track* track = self.tracks + self.count
        cdef int k
        self.count, self.last_id = self.count + 1, self.last_id + 1
        track.id, track.first_t, track.seen_t = self.last_id, self.t, self.t
        track.confirmed, track.missed, track.standing = self.slow and found[8] > SURE, False, False
        _value(found, track.value)
        for k in range(4):
            track.rate[k], track.head[k] = 0, NAN
            track.covariance[k] = [MEASUREMENT_SD[k] ** 2, 0, START_RATE_SD[k] ** 2]
        track.usual_change = FIRST_USUAL
        memcpy(track.colours, colours, sizeof(track.colours))
        _place_head(track, found + 4)

    cdef void _measure(self, Track* track, const double* found, const float* colours):
        cdef double value[4]
        cdef double* c
        cdef double total, miss
        cdef int k
        _value(found, value)
        for k in range(4):
            c = track.covariance[k]
            total, miss = c[0] + MEASUREMENT_SD[k] ** 2, value[k] - track.value[k]
            track.value[k] += c[0] / total * miss
            track.rate[k] += c[1] / total * miss
            c[0], c[1], c[2] = c[0] - c[0] * c[0] / total, c[1] - c[0] * c[1] / total, c[2] - c[1] * c[1] / total
        # A box that the frame's lower edge cuts stays on it. One that drifted up would pass for a
        # whole person, and its growth for an approach.
        if found[1] + found[3] > self.frame[3] - EDGE_PX - 0.01 * found[3]:
            track.value[3], track.rate[3] = self.frame[3] - track.value[1], -track.rate[1]
        track.usual_change += 0.2 * (_unlike(track, colours) - track.usual_change)
        for k in range(COLOURS):
            track.colours[k] += <float>0.2 * (colours[k] - track.colours[k])
        track.confirmed, track.seen_t = True, self.t
        track.standing = (self.t - track.first_t >= SEARCH_S and hypot(track.rate[0], track.rate[1])
                          < STANDING * _stature(track.value[2], track.value[3]))
        _place_head(track, found + 4)


cdef void _place_head(Track* track, const double* head) noexcept nogil:
    """Where it was just found, at a size that is steadied."""
    cdef int k
    for k in range(2):
        track.head[k + 2] = head[k + 2] if isnan(track.head[k + 2]) else 0.5 * (head[k + 2] + track.head[k + 2])
        track.head[k] = head[k] + (head[k + 2] - track.head[k + 2]) / 2 - track.value[k]
