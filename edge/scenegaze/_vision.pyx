"""Per-pixel work on frames: change from the background, and the search for a head's outline."""

from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.stdlib cimport abs
from libc.string cimport memset

cdef enum:
    CHANGE = 22  # levels, in any colour, that count as a change
    SHIFTS = 16  # head positions tried, each way
    SPAN = 16  # cells across the template
    GRID = 32  # cells across the patch: SHIFTS + SPAN
    CUES = 3  # foreground, upright edges, level edges

SEARCH_SHIFTS = SHIFTS
TEMPLATE_SPAN = SPAN


cdef inline int _gap(const uint8_t* a, const uint8_t* b) noexcept nogil:
    return max(abs(a[0] - b[0]), abs(a[1] - b[1]), abs(a[2] - b[2]))


cdef inline bint _is_shadow(const uint8_t* now, const uint8_t* lit) noexcept nogil:
    """A little darker, and of the same hue."""
    cdef int a = now[0] + now[1] + now[2], b = lit[0] + lit[1] + lit[2]
    return (7 * b < 10 * a < 10 * b and abs(now[0] * b - lit[0] * a) < 6 * b
            and abs(now[2] * b - lit[2] * a) < 6 * b)


def compare(const uint8_t[:, :, ::1] now, const uint8_t[:, :, ::1] before,
            const uint8_t[:, :, ::1] background, uint8_t[:, ::1] moving, uint8_t[:, ::1] foreground):
    """All five are of one size, and the pictures have three colours."""
    cdef Py_ssize_t i, pixels = now.shape[0] * now.shape[1]
    cdef const uint8_t* a = &now[0, 0, 0]
    cdef const uint8_t* b = &before[0, 0, 0]
    cdef const uint8_t* c = &background[0, 0, 0]
    cdef uint8_t* moved = &moving[0, 0]
    cdef uint8_t* differs = &foreground[0, 0]
    with nogil:
        for i in range(pixels):
            moved[i] = 255 * (_gap(a + 3 * i, b + 3 * i) > CHANGE)
            differs[i] = 255 * (_gap(a + 3 * i, c + 3 * i) > CHANGE
                                and not _is_shadow(a + 3 * i, c + 3 * i))


cdef void _sample(const uint8_t[:, :, ::1] image, double x, double y, double cell, int side,
                  uint8_t* out) noexcept nogil:
    """A bilinear side x side patch centred on (x, y), `cell` pixels apart. Edge pixels repeat."""
    cdef int left[64]
    cdef int part[64]
    cdef const uint8_t* upper
    cdef const uint8_t* lower
    cdef int i, j, c, at, down, above, below
    for i in range(side):
        at = _place(x + (i - (side - 1) / 2.0) * cell, image.shape[1])
        left[i], part[i] = 3 * (at >> 7), at & 127
    for j in range(side):
        at = _place(y + (j - (side - 1) / 2.0) * cell, image.shape[0])
        upper, lower, down = &image[at >> 7, 0, 0], &image[(at >> 7) + 1, 0, 0], at & 127
        for i in range(side):
            for c in range(3):
                at = left[i] + c
                above = (upper[at] << 7) + (upper[at + 3] - upper[at]) * part[i]
                below = (lower[at] << 7) + (lower[at + 3] - lower[at]) * part[i]
                out[c] = ((above << 7) + (below - above) * down + (1 << 13)) >> 14
            out += 3


cdef inline int _place(double position, Py_ssize_t size) noexcept nogil:
    """In 128ths of a pixel from the first pixel's centre. NaN goes to 0."""
    position = (position - 0.5) * 128 + 0.5
    return <int>min(position, (size - 1) * 128 - 1) if position > 0 else 0


def score_heads(const uint8_t[:, :, ::1] frame, const uint8_t[:, :, ::1] background,
                const double[:, ::1] patches, const int16_t[:, ::1] taps, int32_t[:, :, ::1] out):
    """Matches a template at 16x16 places in each patch (centre x, centre y, pixels a cell).

    A tap is (cue, row, column, weight). Cues run from 0 to 64: foreground, and the strength of
    upright and of level edges that the background does not have."""
    cdef uint8_t now[GRID][GRID][3]
    cdef uint8_t empty[GRID][GRID][3]
    cdef int16_t cue[CUES][GRID][GRID]
    cdef int32_t total[SHIFTS][SHIFTS]
    cdef const int16_t* source
    cdef Py_ssize_t head, tap
    cdef int x, y
    cdef int16_t weight
    with nogil:
        memset(cue, 0, sizeof(cue))
        for head in range(patches.shape[0]):
            _sample(frame, patches[head, 0], patches[head, 1], patches[head, 2], GRID, now[0][0])
            _sample(background, patches[head, 0], patches[head, 1], patches[head, 2], GRID, empty[0][0])
            for y in range(1, GRID - 1):
                for x in range(1, GRID - 1):
                    cue[0][y][x] = max(0, min(64, 2 * (_gap(now[y][x], empty[y][x]) - 8)))
                    cue[1][y][x] = max(0, min(64, _gap(now[y][x - 1], now[y][x + 1])
                                              - _gap(empty[y][x - 1], empty[y][x + 1]) // 2))
                    cue[2][y][x] = max(0, min(64, _gap(now[y - 1][x], now[y + 1][x])
                                              - _gap(empty[y - 1][x], empty[y + 1][x]) // 2))
            memset(total, 0, sizeof(total))
            for tap in range(taps.shape[0]):
                source, weight = &cue[taps[tap, 0]][taps[tap, 1]][taps[tap, 2]], taps[tap, 3]
                for y in range(SHIFTS):
                    for x in range(SHIFTS):
                        total[y][x] += weight * source[y * GRID + x]
            for y in range(SHIFTS):
                for x in range(SHIFTS):
                    out[head, y, x] = total[y][x]
