"""Cuts windows out of a frame, at any scale."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.stdlib cimport free, malloc

cdef enum:
    MOST_SIDE = 1280
    MOST_SAMPLES = 3


cdef struct Taps:  # for one row or column of a window: the frame's, with weights that add up to 256
    int first[MOST_SAMPLES]
    uint16_t weight[MOST_SAMPLES][2]


cdef void _taps(double start, double pitch, int samples, int count, int size, Taps* out) noexcept nogil:
    """Bilinear samples, evenly spaced in each of `count` cells from `start`. NaN goes to 0."""
    cdef double at
    cdef int i, k, share
    for i in range(count):
        for k in range(samples):
            at = start + pitch * (i + (k + 0.5) / samples) - 0.5
            at = min(at, size - 1) if at > 0 else 0
            share = (256 + k) // samples
            out[i].first[k] = min(<int>at, size - 2)
            out[i].weight[k][1] = <int>((at - out[i].first[k]) * share + 0.5)
            out[i].weight[k][0] = share - out[i].weight[k][1]


cdef inline void _across(const uint16_t* line, const Taps* columns, int count, int samples,
                         uint8_t* out) noexcept nogil:
    cdef const uint16_t* source
    cdef uint32_t blue, green, red, left, right
    cdef int x, k
    for x in range(count):
        blue = green = red = 1 << 15
        for k in range(samples):
            source = line + 3 * columns[x].first[k]
            left, right = columns[x].weight[k][0], columns[x].weight[k][1]
            blue += source[0] * left + source[3] * right
            green += source[1] * left + source[4] * right
            red += source[2] * left + source[5] * right
        out[3 * x], out[3 * x + 1], out[3 * x + 2] = blue >> 16, green >> 16, red >> 16


def windows(const uint8_t[:, :, ::1] frame, const double[:, ::1] places, int most_samples,
            uint8_t[:, :, :, ::1] out):
    """Each of `places` is the x and y of the middle of a window's top square, and the frame's
    pixels to each of its own. A large thing is averaged over several samples, or it would alias."""
    cdef Taps rows[MOST_SIDE]
    cdef Taps columns[MOST_SIDE]
    cdef const uint8_t* upper
    cdef const uint8_t* lower
    cdef uint16_t above, below
    cdef double pitch
    cdef int samples, x, y, k, low, high, height = out.shape[1], width = out.shape[2]
    cdef Py_ssize_t i
    if max(height, width) > MOST_SIDE or min(frame.shape[0], frame.shape[1]) < 2:
        raise ValueError("the window is too large, or the frame too small")
    if frame.shape[2] != 3 or out.shape[3] != 3 or places.shape[1] != 3 or places.shape[0] != out.shape[0]:
        raise ValueError("the arrays' shapes do not agree")
    cdef uint16_t* line = <uint16_t*>malloc(frame.shape[1] * 3 * sizeof(uint16_t))
    if line == NULL:
        raise MemoryError()
    with nogil:
        for i in range(places.shape[0]):
            pitch = places[i, 2] if places[i, 2] > 0 else 0
            samples = max(1, <int>min(most_samples, MOST_SAMPLES, pitch + 0.7))
            _taps(places[i, 0] - pitch * width / 2, pitch, samples, width, frame.shape[1], columns)
            _taps(places[i, 1] - pitch * width / 2, pitch, samples, height, frame.shape[0], rows)
            low, high = 3 * columns[0].first[0], 3 * (columns[width - 1].first[samples - 1] + 2)
            for y in range(height):
                for k in range(samples):
                    upper, lower = &frame[rows[y].first[k], 0, 0], &frame[rows[y].first[k] + 1, 0, 0]
                    above, below = rows[y].weight[k][0], rows[y].weight[k][1]
                    if k:
                        for x in range(low, high):
                            line[x] += upper[x] * above + lower[x] * below
                    else:
                        for x in range(low, high):
                            line[x] = upper[x] * above + lower[x] * below
                if samples == 1:  # the usual case, which the compiler then unrolls
                    _across(line, columns, width, 1, &out[i, y, 0, 0])
                else:
                    _across(line, columns, width, samples, &out[i, y, 0, 0])
    free(line)
