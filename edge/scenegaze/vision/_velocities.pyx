"""Fits a straight line through each person's recent boxes."""

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t

import numpy as np

cdef double MIN_SPAN_S = 0.2  # over less time, a box's jitter would pass for walking


def fit(frames, double t, const int64_t[:] ids, const double[:, :] box):
    """`frames` each give a time, rising ids, boxes, and whether each reaches the lower edge.
    Returns (2, N, 4): the boxes at `t` and their rates, or `box` and NaN where no line fits."""
    # For each person: the count, the count at the edge, the sums of t and t^2, of boxes, of t * boxes.
    cdef double[:, ::1] sums = np.zeros((ids.shape[0], 12))
    array = np.empty((2, ids.shape[0], 4))
    cdef double[:, :, ::1] out = array
    cdef const int64_t[:] their_ids
    cdef const double[:, :] boxes
    cdef const uint8_t[:] at_edge
    cdef double then, n, mean_t, variance
    cdef bint known
    cdef Py_ssize_t i, j, k
    for then, their_ids, boxes, at_edge in frames:
        then, j = then - t, 0
        for i in range(ids.shape[0]):
            while j < their_ids.shape[0] and their_ids[j] < ids[i]:
                j += 1
            if j < their_ids.shape[0] and their_ids[j] == ids[i]:
                sums[i, 0] += 1
                sums[i, 1] += at_edge[j]
                sums[i, 2] += then
                sums[i, 3] += then * then
                for k in range(4):
                    sums[i, 4 + k] += boxes[j, k]
                    sums[i, 8 + k] += boxes[j, k] * then
    for i in range(ids.shape[0]):
        n = max(sums[i, 0], 1)
        mean_t = sums[i, 2] / n
        variance = sums[i, 3] / n - mean_t * mean_t
        # A box that has just left the frame's lower edge, or reached it, changes with what shows.
        known = variance >= MIN_SPAN_S * MIN_SPAN_S / 12 and (sums[i, 1] == 0 or sums[i, 1] == n)
        for k in range(4):
            out[1, i, k] = (sums[i, 8 + k] - sums[i, 4 + k] * mean_t) / n / variance if known else NAN
            out[0, i, k] = sums[i, 4 + k] / n - mean_t * out[1, i, k]
        if not (known and min(out[0, i, 2], out[0, i, 3]) >= 1):
            for k in range(4):
                out[0, i, k] = box[i, k]
    return array
