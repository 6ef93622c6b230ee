"""The local descriptors of an aligned face (Demirkus et al., section 2.1).

All are read from one grid of oriented edge energy, so each further cue costs little. A cue is an
array with a row for each patch, point or region: its descriptor, then x, y and scale, each about
-1 to 1. A cue that finds nothing to describe has no rows.
"""

from libc.math cimport M_PI, cos, fabsf, lround, sin, sqrtf
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

import numpy as np

cdef enum:
    SIDE = 64
    QUARTER = 1024  # pixels at half the size
    CELL = 4
    GRID = 16  # cells each way
    WAYS = 8  # signed directions
    PLACE = 3
    SIFT = 128  # 4x4 cells
    COLOUR = 64  # 2x2 cells of two opponent colours
    BLUR = 128  # a point, and rings of 7 and 8 round it
    PHOG = 168  # 1 + 2x2 + 4x4 cells
    BLOCKS = 4  # each way; a segmentation has an element in each

FACE_SIDE, PLACE_COLUMNS = SIDE, PLACE
DESCRIPTOR_LENGTHS = {"sift": SIFT, "colour_sift": COLOUR, "edge": BLUR, "region": PHOG}

ctypedef float Cells[GRID][GRID][WAYS]

cdef float COS[WAYS]
cdef float SIN[WAYS]
COS[:] = [cos(k * M_PI / 4) for k in range(WAYS)]
SIN[:] = [sin(k * M_PI / 4) for k in range(WAYS)]
cdef int TAPS[16][3]  # geometric blur's samples: cells across and down, and times blurred
for tap in range(16):
    ring = (tap > 0) + (tap > 7)
    turn = 2 * M_PI * tap / (6 + ring)
    TAPS[tap][:] = [lround(ring * (ring + 1) * 0.75 * cos(turn)),
                    lround(ring * (ring + 1) * 0.75 * sin(turn)), ring]
cdef float FAINT = 6  # a cell with less energy than this holds only noise


cdef inline int _inside(int i, int size) noexcept nogil:
    return min(max(i, 0), size - 1)


cdef void _orient(const float* plane, int side, Cells out) noexcept nogil:
    """Pools the square root of each gradient into its two directions and its four cells."""
    cdef float rows[GRID + 2][WAYS][SIDE]
    cdef float dx[SIDE]
    cdef float dy[SIDE]
    cdef float least[SIDE]
    cdef float padded[SIDE + CELL][WAYS]
    cdef const float* row
    cdef float root, vote, share, rest
    cdef int x, y, k, i, upper
    memset(rows, 0, sizeof(rows))
    memset(padded, 0, sizeof(padded))
    for y in range(1, side - 1):
        row = plane + y * side
        dx[0] = dx[side - 1] = 0
        for x in range(1, side - 1):
            dx[x] = row[x + 1] - row[x - 1]
        for x in range(side):
            dy[x] = row[x + side] - row[x - side]
            root = sqrtf(sqrtf(dx[x] * dx[x] + dy[x] * dy[x] + <float>1e-3))
            least[x] = root * <float>0.7071
            root = <float>1 / root
            dx[x], dy[x] = dx[x] * root, dy[x] * root
        upper, share = (y + 2) // CELL, ((y + 2) % CELL + 0.5) / CELL
        rest = 1 - share
        for k in range(WAYS):
            for x in range(side):
                vote = dx[x] * COS[k] + dy[x] * SIN[k] - least[x]
                vote = vote if vote > <float>0 else <float>0
                rows[upper][k][x] += vote * rest
                rows[upper + 1][k][x] += vote * share
    for y in range(side // CELL):
        for x in range(side):
            for k in range(WAYS):
                padded[x + 2][k] = rows[y + 1][k][x]
        for x in range(side // CELL):
            i = x * CELL
            for k in range(WAYS):
                out[y][x][k] = <float>0.125 * (
                    padded[i][k] + padded[i + 7][k] + <float>3 * (padded[i + 1][k] + padded[i + 6][k])
                    + <float>5 * (padded[i + 2][k] + padded[i + 5][k])
                    + <float>7 * (padded[i + 3][k] + padded[i + 4][k]))


cdef void _blur(Cells cells, Cells out) noexcept nogil:
    cdef Cells down
    cdef int x, y, k, before, after
    for y in range(GRID):
        before, after = _inside(y - 1, GRID), _inside(y + 1, GRID)
        for x in range(GRID):
            for k in range(WAYS):
                down[y][x][k] = cells[before][x][k] + <float>2 * cells[y][x][k] + cells[after][x][k]
    for x in range(GRID):
        before, after = _inside(x - 1, GRID), _inside(x + 1, GRID)
        for y in range(GRID):
            for k in range(WAYS):
                out[y][x][k] = <float>0.0625 * (
                    down[y][before][k] + <float>2 * down[y][x][k] + down[y][after][k])


cdef inline void _finish(float* row, int length, float x, float y, float scale) noexcept nogil:
    """Gives a descriptor unit length after a square root, and appends its place, from cells."""
    cdef float part[WAYS]
    cdef float total = length * <float>0.05  # or a blank patch would be all noise
    cdef int i, k
    memset(part, 0, sizeof(part))
    for i in range(length // WAYS):
        for k in range(WAYS):
            part[k] += row[WAYS * i + k]
    for k in range(WAYS):
        total += part[k]
    total = 1 / total
    for i in range(length):
        row[i] = sqrtf(row[i] * total)
    row[length], row[length + 1], row[length + 2] = 2 * x / GRID - 1, 2 * y / GRID - 1, scale


cdef void _distances(uint8_t part[GRID][GRID], int out[GRID][GRID]) noexcept nogil:
    """The city-block distance from each cell to the nearest cell on its segment's border."""
    cdef int x, y
    for y in range(GRID):
        for x in range(GRID):
            out[y][x] = 0
            if 0 < x < GRID - 1 and 0 < y < GRID - 1 and (
                    part[y][x - 1] + part[y][x + 1] + part[y - 1][x] + part[y + 1][x]
                    == 4 * part[y][x]):
                out[y][x] = min(out[y - 1][x], out[y][x - 1]) + 1
    for y in range(GRID - 2, 0, -1):
        for x in range(GRID - 2, 0, -1):
            out[y][x] = min(out[y][x], out[y + 1][x] + 1, out[y][x + 1] + 1)


cdef struct Element:
    int x, y, radius, part


cdef void _elements(uint8_t part[GRID][GRID], Element* out) noexcept nogil:
    """In each block, the largest disc that fits into one segment."""
    cdef int distance[GRID][GRID]
    cdef int block, i, x, y
    _distances(part, distance)
    for block in range(BLOCKS * BLOCKS):
        out[block].radius = -1
        for i in range(16):  # from the block's middle, which wins a tie
            x, y = block % BLOCKS * 4 + (i + 1) % 4, block // BLOCKS * 4 + (i // 4 + 1) % 4
            if distance[y][x] > out[block].radius:
                out[block] = Element(x, y, distance[y][x], part[y][x])


cdef void _phog(Cells cells, const Element* elements, int block, float* row) noexcept nogil:
    """Describes the edges in and round an element and those of its segment that it touches."""
    cdef unsigned mask[GRID]
    cdef int column[GRID]
    cdef const Element* own = elements + block
    cdef const Element* e
    cdef int i, k, x, y, reach, left = GRID, right = 0, top = GRID, bottom = 0
    cdef float* cell
    memset(mask, 0, sizeof(mask))
    for i in range(BLOCKS * BLOCKS):
        e = elements + i
        if e.part == own.part and abs(e.x - own.x) + abs(e.y - own.y) <= e.radius + own.radius + 2:
            reach = e.radius + 2
            left, right = min(left, max(e.x - reach, 0)), max(right, min(e.x + reach + 1, GRID))
            top, bottom = min(top, max(e.y - reach, 0)), max(bottom, min(e.y + reach + 1, GRID))
            for y in range(max(e.y - reach, 0), min(e.y + reach + 1, GRID)):
                k = min(reach, reach + 1 - abs(y - e.y))
                mask[y] |= (2u << (e.x + k)) - (1u << max(e.x - k, 0))
    memset(row, 0, PHOG * sizeof(float))
    for x in range(left, right):
        column[x] = (4 * (x - left) + 2) // (right - left)
    for y in range(top, bottom):
        i = 5 + (4 * (y - top) + 2) // (bottom - top) * 4
        for x in range(left, right):
            if mask[y] >> x & 1:
                cell = row + (i + column[x]) * WAYS
                for k in range(WAYS):
                    cell[k] += cells[y][x][k]
    for i in range(16):
        for k in range(WAYS):
            row[(1 + i // 8 * 2 + i % 4 // 2) * WAYS + k] += row[(5 + i) * WAYS + k] * <float>0.25
            row[k] += row[(5 + i) * WAYS + k] * <float>0.0625
    _finish(row, PHOG, (left + right) / 2.0, (top + bottom) / 2.0,
            (right - left + bottom - top) / (2.0 * GRID) - 0.5)


cdef class Picture:
    """A (64, 64, 3) aligned face. Each method is one cue's rows."""

    cdef Cells cells
    cdef float halved[3][QUARTER]  # each colour's sums of 2x2 pixels

    def __cinit__(self, const uint8_t[:, :, ::1] bgr):
        cdef float grey[SIDE * SIDE]
        cdef int i, x, y
        if (bgr.shape[0], bgr.shape[1], bgr.shape[2]) != (SIDE, SIDE, 3):
            raise ValueError(f"an aligned face has the shape ({SIDE}, {SIDE}, 3)")
        cdef const uint8_t* pixel = &bgr[0, 0, 0]
        for i in range(SIDE * SIDE):
            grey[i] = pixel[3 * i] + pixel[3 * i + 1] + pixel[3 * i + 2]
        _orient(grey, SIDE, self.cells)
        for y in range(SIDE // 2):
            for x in range(SIDE // 2):
                pixel = &bgr[2 * y, 2 * x, 0]
                for i in range(3):
                    self.halved[i][y * (SIDE // 2) + x] = (
                        pixel[i] + pixel[3 + i] + pixel[3 * SIDE + i] + pixel[3 * SIDE + 3 + i])

    cdef inline float _tone(self, int x, int y, int colour) noexcept nogil:
        """The sum of a cell's pixels."""
        cdef const float* corner = &self.halved[colour][y * SIDE + 2 * x]
        return corner[0] + corner[1] + corner[SIDE // 2] + corner[SIDE // 2 + 1]

    def sift(self):
        """5x5 overlapping patches."""
        out = np.empty((25, SIFT + PLACE), np.float32)
        cdef float[:, ::1] rows = out
        cdef int n, x, y, i
        for n in range(25):
            x, y = n % 5 * 3, n // 5 * 3
            for i in range(4):
                memcpy(&rows[n, 32 * i], &self.cells[y + i][x][0], 32 * sizeof(float))
            _finish(&rows[n, 0], SIFT, x + 2, y + 2, 0)
        return out

    def colour_sift(self):
        """4x4 patches of the opponent colours over brightness, which shading leaves alone."""
        cdef float planes[2][QUARTER]
        cdef Cells cells
        cdef float b, g, r, gain, colour = 0
        cdef int n, i, plane
        for i in range(QUARTER):
            b, g, r = self.halved[0][i], self.halved[1][i], self.halved[2][i]
            gain = <float>900 / (b + g + r + <float>120)
            planes[0][i], planes[1][i] = gain * (r - g), gain * ((r + g) * <float>0.5 - b)
        for i in range(0, QUARTER, 5):
            colour += fabsf(planes[0][i] - planes[0][0]) + fabsf(planes[1][i] - planes[1][0])
        out = np.empty((16, COLOUR + PLACE), np.float32)
        if colour < 3 * QUARTER // 5:  # grey, or infrared
            return out[:0]
        cdef float[:, ::1] rows = out
        for plane in range(2):
            _orient(planes[plane], SIDE // 2, cells)
            for n in range(16):
                for i in range(2):
                    memcpy(&rows[n, 32 * plane + 16 * i], &cells[n // 4 * 2 + i][n % 4 * 2][0],
                           16 * sizeof(float))
        for n in range(16):
            _finish(&rows[n, 0], COLOUR, n % 4 * 4 + 2, n // 4 * 4 + 2, 0)
        return out

    def edge(self):
        """Geometric blur round the strongest edge of each of 5x5 blocks, if it has one."""
        cdef Cells blurred[3]
        out = np.empty((25, BLUR + PLACE), np.float32)
        cdef float[:, ::1] rows = out
        cdef float energy, best
        cdef int block, i, k, x, y, at_x = 0, at_y = 0, n = 0
        memcpy(blurred[0], self.cells, sizeof(Cells))
        _blur(blurred[0], blurred[1])
        _blur(blurred[1], blurred[2])
        for block in range(25):
            best = 0
            for i in range(4):
                x, y = 3 + block % 5 * 2 + i % 2, 3 + block // 5 * 2 + i // 2
                energy = 0
                for k in range(WAYS):
                    energy += self.cells[y][x][k]
                if energy > best:
                    best, at_x, at_y = energy, x, y
            if best > FAINT:
                for i in range(16):
                    x, y = _inside(at_x + TAPS[i][0], GRID), _inside(at_y + TAPS[i][1], GRID)
                    memcpy(&rows[n, WAYS * i], &blurred[TAPS[i][2]][y][x][0], WAYS * sizeof(float))
                _finish(&rows[n, 0], BLUR, at_x + 0.5, at_y + 0.5, 0)
                n += 1
        return out[:n]

    def region(self):
        """Boundary-preserving regions of two segmentations: light from dark, and the colour of
        the face's middle from the rest."""
        cdef float tones[2][GRID][GRID]
        cdef uint8_t part[GRID][GRID]
        cdef Element elements[BLOCKS * BLOCKS]
        cdef float middle[2]
        cdef float b, g, r, usual
        cdef int x, y, i, block, count, n = 0
        out = np.empty((2 * BLOCKS * BLOCKS, PHOG + PLACE), np.float32)
        cdef float[:, ::1] rows = out
        middle[0] = middle[1] = 0
        for y in range(GRID):
            for x in range(GRID):
                b, g, r = self._tone(x, y, 0), self._tone(x, y, 1), self._tone(x, y, 2)
                tones[0][y][x], tones[1][y][x] = sqrtf(b + g + r), 300 * (r - g) / (b + g + r + 480)
                if 6 <= x < 10 and 6 <= y < 10:
                    middle[0] += tones[0][y][x] / 16
                    middle[1] += tones[1][y][x] / 16
        for i in range(2):
            usual, count = 0, 0
            for y in range(GRID):
                for x in range(GRID):
                    if i:
                        tones[1][y][x] = (fabsf(tones[1][y][x] - middle[1])
                                          + fabsf(tones[0][y][x] - middle[0]) / 4)
                    usual += tones[i][y][x] / (GRID * GRID)
            for y in range(GRID):
                for x in range(GRID):
                    part[y][x] = tones[i][y][x] > usual + <float>0.01
                    count += part[y][x]
            if count:
                _elements(part, elements)
                for block in range(BLOCKS * BLOCKS):
                    _phog(self.cells, elements, block, &rows[n, 0])
                    n += 1
        return out[:n]
