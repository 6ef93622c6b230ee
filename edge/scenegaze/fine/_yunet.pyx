"""Makes YuNet's input, and reads its outputs: class, objectness, box and landmarks, each for one
or three strides."""

from libc.math cimport exp, fabs, sqrt
from libc.stdint cimport uint8_t
from libc.stdlib cimport free, malloc

import numpy as np

cdef enum:
    AROUND = 4  # places each way at which features are read
    NUMBERS = 14  # centre, size and five landmarks

LIKELIEST, LARGEST, CENTRAL = range(3)

cdef struct Anchor:
    double squared  # its score, squared
    double x, y, stride
    const float* box
    const float* points


def planes(const uint8_t[:, :, ::1] bgr, bint mirrored):
    """(1, 3, height, width) floats, from a picture or its mirror image."""
    cdef Py_ssize_t x, y, colour, width = bgr.shape[1]
    out = np.empty((1, bgr.shape[2], bgr.shape[0], width), np.float32)
    cdef float[:, :, :, ::1] plane = out
    for colour in range(bgr.shape[2]):
        for y in range(bgr.shape[0]):
            for x in range(width):
                plane[0, colour, y, x] = bgr[y, width - 1 - x if mirrored else x, colour]
    return out


cdef inline const float* _data(const float[:, :, ::1] output, Py_ssize_t rows, int columns) except NULL:
    if (output.shape[0], output.shape[1], output.shape[2]) != (1, rows, columns):
        raise ValueError("these are not YuNet's outputs for a square of that side")
    return &output[0, 0, 0]


cdef inline double _centre(const Anchor* a, int axis) noexcept nogil:
    return (a.box[axis] + (a.y if axis else a.x)) * a.stride


cdef Py_ssize_t _read(list outputs, int side, Anchor* anchors) except -1:
    cdef const float* kind
    cdef const float* thing
    cdef const float* box
    cdef const float* points
    cdef Py_ssize_t level, cells, rows, i, count = 0, levels = min(len(outputs) // 4, 3)
    for level in range(levels):
        cells = side // (8 << level)
        rows = cells * cells
        kind, thing = _data(outputs[level], rows, 1), _data(outputs[levels + level], rows, 1)
        box = _data(outputs[2 * levels + level], rows, 4)
        points = _data(outputs[3 * levels + level], rows, 10)
        for i in range(rows):
            anchors[count] = Anchor(kind[i] * thing[i] + 1e-9, i % cells, i // cells, 8 << level,
                                    box + 4 * i, points + 10 * i)
            count += 1
    return count


cdef double _agree(const Anchor* anchors, Py_ssize_t count, const Anchor* best, double* mean) noexcept nogil:
    """The mean of the anchors that agree with the best, which is steadier than it is alone.
    Returns their highest score."""
    cdef double reach = exp(best.box[3]) * best.stride / 3, weight, total = 0, top = best.squared
    cdef const Anchor* a
    cdef Py_ssize_t i, k
    for k in range(NUMBERS):
        mean[k] = 0
    for i in range(count):
        a = anchors + i
        if a == best or (a.squared > best.squared / 20 and fabs(_centre(a, 0) - _centre(best, 0))
                         + fabs(_centre(a, 1) - _centre(best, 1)) <= reach):
            weight, top = (a.squared * a.squared) * (a.squared * a.squared), max(top, a.squared)
            total += weight
            for k in range(2):
                mean[k] += weight * _centre(a, k)
                mean[2 + k] += weight * exp(a.box[2 + k]) * a.stride
            for k in range(10):
                mean[4 + k] += weight * (a.points[k] + (a.y if k & 1 else a.x)) * a.stride
    for k in range(NUMBERS):
        mean[k] /= total
    return sqrt(top)


cdef void _features(const float[:, :, :, ::1] maps, const double* face, float[:, ::1] rows) noexcept nogil:
    """Bilinear samples of the maps at stride 8, on a grid round the landmarks, with their places."""
    cdef Py_ssize_t n, axis, c, x, y, channels = maps.shape[1]
    cdef double at[2]
    cdef double place
    cdef float across, down
    for n in range(AROUND * AROUND):
        for axis in range(2):
            place = 0.24 * ((n // AROUND if axis else n % AROUND) - 1.5)  # in face heights
            at[axis] = face[3] * place
            for c in range(5):
                at[axis] += face[4 + 2 * c + axis] / 5
            at[axis] = at[axis] / 8 - 0.25
            at[axis] = min(at[axis], maps.shape[3 - axis] - 1.0001) if at[axis] > 0 else 0
            rows[n, channels + axis] = 2 * place
        x, y = <Py_ssize_t>at[0], <Py_ssize_t>at[1]
        across, down, rows[n, channels + 2] = at[0] - x, at[1] - y, 0
        for c in range(channels):
            rows[n, c] = (
                (1 - down) * ((1 - across) * maps[0, c, y, x] + across * maps[0, c, y, x + 1])
                + down * ((1 - across) * maps[0, c, y + 1, x] + across * maps[0, c, y + 1, x + 1]))


def decode(list outputs, int side, int prefer, double sure, double left, double top, double pitch):
    """The preferred face of those that score `sure`, or else the likeliest, in a square that was
    cut from left, top at `pitch`. Returns its box and landmarks in the frame, its score, and the
    landmark cue's rows if a fifth and last output has the features."""
    cdef Anchor* anchors = <Anchor*>malloc((side // 8) * (side // 8) * 2 * sizeof(Anchor))
    cdef const Anchor* a
    cdef const Anchor* best = anchors
    cdef double face[NUMBERS]
    cdef double merit, most = 0, score
    cdef Py_ssize_t i, count
    if anchors == NULL:
        raise MemoryError()
    try:
        count = _read(outputs, side, anchors)
        for i in range(count):
            a = anchors + i
            merit = a.squared
            if merit > sure * sure and prefer == LARGEST:
                merit += exp(a.box[3]) * a.stride
            elif merit > sure * sure and prefer == CENTRAL:
                merit += side - (fabs(_centre(a, 0) - side / 2.0) + fabs(_centre(a, 1) - side / 2.0)) / 2
            if merit > most:
                most, best = merit, a
        score = _agree(anchors, count, best, face)
    finally:
        free(anchors)
    rows = None
    if len(outputs) == 5:
        rows = np.empty((AROUND * AROUND, outputs[4].shape[1] + 3), np.float32)
        _features(outputs[4], face, rows)
    numbers = np.empty((NUMBERS // 2, 2))
    cdef double[:, ::1] out = numbers
    for i in range(NUMBERS // 2):
        out[i, 0], out[i, 1] = left + pitch * face[2 * i], top + pitch * face[2 * i + 1]
    for i in range(2):
        out[1, i] = pitch * face[2 + i]
        out[0, i] -= out[1, i] / 2
    return numbers[:2].ravel(), numbers[2:], score, rows
