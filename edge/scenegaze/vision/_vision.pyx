"""Per-pixel work on frames: change from the background, a head's outline, a finder's peaks."""

from libc.math cimport rint
from libc.stdint cimport int16_t, uint8_t, uint64_t
from libc.stdlib cimport abs
from libc.string cimport memset

cdef enum:
    CHANGE = 22  # levels, in any colour, that count as a change
    SHIFTS = 16  # head positions tried, each way
    SPAN = 16  # cells across the template
    GRID = 32  # cells across the patch: SHIFTS + SPAN
    CUES = 3  # foreground, upright edges, level edges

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


ctypedef uint8_t Planes[3][GRID * GRID]


cdef void _sample(const uint8_t[:, :, ::1] image, const double* patch, double zoom,
                  Planes out) noexcept nogil:
    """A bilinear patch (centre x, centre y, pixels a cell), colour by colour. Edges repeat."""
    cdef int left[GRID]
    cdef uint64_t right_share[GRID]
    cdef const uint8_t* upper
    cdef const uint8_t* lower
    cdef uint64_t down, above, below
    cdef int i, j, at
    for i in range(GRID):
        at = _place(zoom * (patch[0] + (i - (GRID - 1) / 2.0) * patch[2]), image.shape[1])
        left[i], right_share[i] = 3 * (at >> 4), at & 15
    for j in range(GRID):
        at = _place(zoom * (patch[1] + (j - (GRID - 1) / 2.0) * patch[2]), image.shape[0])
        upper, lower, down = &image[at >> 4, 0, 0], &image[(at >> 4) + 1, 0, 0], at & 15
        for i in range(GRID):
            # The three colours sit 16 bits apart in one word, so one product blends them all.
            above = _blend(upper + left[i], right_share[i])
            below = _blend(lower + left[i], right_share[i])
            above = above * (16 - down) + below * down
            out[0][j * GRID + i] = <uint8_t>(above >> 8)
            out[1][j * GRID + i] = <uint8_t>(above >> 24)
            out[2][j * GRID + i] = <uint8_t>(above >> 40)


cdef inline uint64_t _blend(const uint8_t* p, uint64_t share) noexcept nogil:
    return ((p[0] | <uint64_t>p[1] << 16 | <uint64_t>p[2] << 32) * (16 - share)
            + (p[3] | <uint64_t>p[4] << 16 | <uint64_t>p[5] << 32) * share)


cdef inline int _place(double position, Py_ssize_t size) noexcept nogil:
    """In 16ths of a pixel from the first pixel's centre. NaN goes to 0."""
    position = (position - 0.5) * 16 + 0.5
    return <int>min(position, (size - 1) * 16 - 1) if position > 0 else 0


cdef inline uint8_t _apart(uint8_t a, uint8_t b) noexcept nogil:
    return (a if a > b else b) - (a if a < b else b)


cdef inline int16_t _contrast(Planes a, int i, Planes b, int j) noexcept nogil:
    cdef uint8_t blue = _apart(a[0][i], b[0][j]), green = _apart(a[1][i], b[1][j])
    cdef uint8_t red = _apart(a[2][i], b[2][j])
    blue = blue if blue > green else green
    return blue if blue > red else red


cdef inline int16_t _level(int16_t difference) noexcept nogil:
    difference = difference if difference > 0 else 0
    return (difference if difference < 64 else 64) >> 2


def find_heads(const uint8_t[:, :, ::1] frame, const uint8_t[:, :, ::1] background,
               const double[:, ::1] patches, const int16_t[:, ::1] taps, double stray_x,
               double stray_y, double jump, double worth, double[:, ::1] offsets):
    """Matches a template at 16x16 places near each patch (centre x, centre y, pixels a cell), and
    moves its `offsets`, in cells, to the best. A place gains `worth` for each point of its match,
    and loses `stray` for each squared cell from the centre and `jump` from the offset before.

    A tap is (cue, row, column, weight). Cues run from 0 to 16: foreground, and the strength of
    upright and of level edges that the background, which may be smaller, does not have."""
    cdef Planes now, empty
    cdef int16_t cue[CUES][GRID * GRID]
    cdef int16_t total[SHIFTS][SHIFTS]
    cdef const int16_t* source
    cdef Py_ssize_t head, tap
    cdef double gain[SHIFTS][SHIFTS]
    cdef double patch[3]
    cdef double first[2]
    cdef double u, v
    cdef int x, y, k, best_x, best_y
    cdef int16_t weight
    with nogil:
        memset(cue, 0, sizeof(cue))
        for head in range(patches.shape[0]):
            patch[2] = patches[head, 2]
            for k in range(2):
                first[k] = rint(offsets[head, k] * 0.7)
                patch[k] = patches[head, k] + first[k] * patch[2]
                first[k] -= SHIFTS // 2
            _sample(frame, patch, 1, now)
            _sample(background, patch, background.shape[1] / <double>frame.shape[1], empty)
            for x in range(GRID, GRID * (GRID - 1)):
                cue[0][x] = _level(2 * _contrast(now, x, empty, x) - 16)
                cue[1][x] = _level(_contrast(now, x - 1, now, x + 1)
                                   - (_contrast(empty, x - 1, empty, x + 1) >> 1))
                cue[2][x] = _level(_contrast(now, x - GRID, now, x + GRID)
                                   - (_contrast(empty, x - GRID, empty, x + GRID) >> 1))
            memset(total, 0, sizeof(total))
            for tap in range(taps.shape[0]):
                source, weight = &cue[taps[tap, 0]][taps[tap, 1] * GRID + taps[tap, 2]], taps[tap, 3]
                for y in range(SHIFTS):
                    for x in range(SHIFTS):
                        total[y][x] += weight * source[y * GRID + x]
            for y in range(SHIFTS):
                for x in range(SHIFTS):
                    u, v = first[0] + x, first[1] + y
                    gain[y][x] = worth * total[y][x] - stray_x * u * u - stray_y * v * v - jump * (
                        (u - offsets[head, 0]) ** 2 + (v - offsets[head, 1]) ** 2)
            best_x = best_y = 1
            for y in range(1, SHIFTS - 1):
                for x in range(1, SHIFTS - 1):
                    if gain[y][x] > gain[best_y][best_x]:
                        best_x, best_y = x, y
            x, y = best_x, best_y
            offsets[head, 0] = first[0] + x + _vertex(gain[y][x - 1], gain[y][x], gain[y][x + 1])
            offsets[head, 1] = first[1] + y + _vertex(gain[y - 1][x], gain[y][x], gain[y + 1][x])


cdef inline double _vertex(double low, double peak, double high) noexcept nogil:
    """Where a parabola through three evenly spaced values peaks, from the middle one."""
    return max(-1, min(1, 0.5 * (high - low) / (2 * peak - low - high + 1e-9)))


cdef inline float _cell(const float[:, :, ::1] maps, int x, int y) noexcept nogil:
    """The first four maps are the quarters of each of their cells. Edges repeat."""
    x, y = max(0, min(x, 2 * maps.shape[2] - 1)), max(0, min(y, 2 * maps.shape[1] - 1))
    return maps[2 * (y & 1) + (x & 1), y >> 1, x >> 1]


def peaks(const float[:, :, ::1] maps, float least, double[:, ::1] out):
    """Writes a row for each local peak over `least`: x and y in quarters, its value, and the other
    maps' values there. Returns how many, which is at most the rows that there are."""
    cdef int x, y, k, quarter, column, row, count = 0
    cdef float value
    cdef bint highest
    with nogil:
        for quarter in range(4):
            for row in range(maps.shape[1]):
                for column in range(maps.shape[2]):
                    value = maps[quarter, row, column]
                    if not value > least or count == out.shape[0]:
                        continue
                    x, y, highest = 2 * column + quarter % 2, 2 * row + quarter // 2, True
                    for k in range(9):
                        highest &= value >= _cell(maps, x + k % 3 - 1, y + k // 3 - 1)
                    if highest:
                        out[count, 0] = x + _vertex(_cell(maps, x - 1, y), value, _cell(maps, x + 1, y))
                        out[count, 1] = y + _vertex(_cell(maps, x, y - 1), value, _cell(maps, x, y + 1))
                        out[count, 2] = value
                        for k in range(3, out.shape[1]):
                            out[count, k] = maps[k + 1, row, column]
                        count += 1
    return count
