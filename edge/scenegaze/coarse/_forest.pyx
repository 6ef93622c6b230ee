"""Head crops to tree codes, and codes to leaf sums. Indices are checked in forest.py.

Every tree level applies one test to all heads, so the work is laid out with 16 heads side by side
and each inner loop runs over those lanes. Compilers turn such loops into SSE2 or NEON, so the
vector code is written once. The arithmetic is integer but for one correctly rounded square root
and division, so every CPU reaches the same leaves.
"""

from libc.math cimport sqrtf
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

cdef enum:
    BINS = 32
    LANES = 16
    SIDE = 32  # of a crop
    WINDOW = 24  # the central square that tests read
    FRAMED = 26  # the window and the one-pixel rim that gradients need
    RIM = 3  # rows and columns of the crop outside that
    ROW = 80  # FRAMED * 3 bytes, rounded up to whole 16-byte blocks
    CELL = 6
    HOG = 288  # 3x3 blocks of 2x2 cells of 8 signed directions
    FINE = 144  # 12x12 patches of 2x2 pixels
    TONES = 180  # those, then 6x6 patches of 4x4 pixels
    FEATURES = 648  # HOG, brightness tones, redness tones

HOG_FEATURES = HOG
ALL_FEATURES = FEATURES
WINDOW_PIXELS = WINDOW * WINDOW

cdef struct Lanes:
    uint8_t bgr[FRAMED][ROW][LANES]
    int16_t grey[FRAMED][FRAMED][LANES]
    uint8_t feature[FEATURES][LANES]


cdef inline void _shuffle(const uint8_t* source, uint8_t* out) noexcept nogil:
    """Interleaves the two halves of 256 bytes. Four of these transpose a 16x16 block."""
    cdef int i
    for i in range(128):
        out[2 * i] = source[i]
        out[2 * i + 1] = source[128 + i]


cdef void _load(const uint8_t* heads, Py_ssize_t count, Lanes* lanes) noexcept nogil:
    cdef uint8_t a[256]
    cdef uint8_t b[256]
    cdef int y, x, lane
    for y in range(FRAMED):
        for x in range(ROW // 16):
            for lane in range(LANES):  # spare lanes repeat the last head
                memcpy(a + 16 * lane,
                       heads + ((min(lane, count - 1) * SIDE + y + RIM) * SIDE + RIM) * 3 + 16 * x, 16)
            _shuffle(a, b)
            _shuffle(b, a)
            _shuffle(a, b)
            _shuffle(b, &lanes.bgr[y][16 * x][0])
        for x in range(FRAMED):
            for lane in range(LANES):
                lanes.grey[y][x][lane] = (lanes.bgr[y][3 * x][lane] + lanes.bgr[y][3 * x + 1][lane]
                                          + lanes.bgr[y][3 * x + 2][lane])


cdef inline int16_t _most(int16_t a, int16_t b) noexcept nogil:
    return a if a > b else b


cdef inline int16_t _least(int16_t a, int16_t b) noexcept nogil:
    return a if a < b else b


cdef void _hog(Lanes* lanes) noexcept nogil:
    """A gradient is the sum of its two neighbouring compass directions, so no arctangent is needed."""
    cdef int16_t cell[16][8][LANES]
    cdef int16_t vote[8][LANES]
    cdef int32_t energy[16][LANES]
    cdef float gain[LANES]
    cdef int16_t dx, dy, left, up, across, along
    cdef int c, y, x, i, k, lane, block, corner
    for c in range(16):
        memset(vote, 0, sizeof(vote))
        for y in range(1 + c // 4 * CELL, 1 + (c // 4 + 1) * CELL):
            for x in range(1 + c % 4 * CELL, 1 + (c % 4 + 1) * CELL):
                for lane in range(LANES):
                    dx = lanes.grey[y][x + 1][lane] - lanes.grey[y][x - 1][lane]
                    dy = lanes.grey[y + 1][x][lane] - lanes.grey[y - 1][x][lane]
                    left, up = -dx, -dy
                    across, along = _most(dx, left), _most(dy, up)
                    vote[0][lane] += _most(0, dx - along)
                    vote[1][lane] += _most(0, _least(dx, dy))
                    vote[2][lane] += _most(0, dy - across)
                    vote[3][lane] += _most(0, _least(left, dy))
                    vote[4][lane] += _most(0, left - along)
                    vote[5][lane] += _most(0, _least(left, up))
                    vote[6][lane] += _most(0, up - across)
                    vote[7][lane] += _most(0, _least(dx, up))
        memset(energy[c], 0, sizeof(energy[c]))
        for k in range(8):
            for lane in range(LANES):
                # A diagonal step is 1.4 long; the shift keeps a block's squares inside 31 bits.
                cell[c][k][lane] = (vote[k][lane] * (11 if k & 1 else 8)) >> 5
                energy[c][lane] += cell[c][k][lane] * cell[c][k][lane]
    for block in range(9):
        corner = block // 3 * 4 + block % 3
        for lane in range(LANES):
            gain[lane] = <float>255 / sqrtf(<float>(
                energy[corner][lane] + energy[corner + 1][lane] + energy[corner + 4][lane]
                + energy[corner + 5][lane] + 400))
        for i in range(4):
            c = corner + i // 2 * 4 + i % 2
            for k in range(8):
                for lane in range(LANES):
                    lanes.feature[block * 32 + i * 8 + k][lane] = <uint8_t><int32_t>(
                        cell[c][k][lane] * gain[lane])


cdef void _tones(Lanes* lanes) noexcept nogil:
    """Brightness, and redness (which tells skin from hair), in patches of 2x2 and 4x4 pixels."""
    cdef int16_t grey[LANES]
    cdef int16_t red[LANES]
    cdef int patch, i, y, x, lane, first, fine
    for patch in range(FINE):
        memset(grey, 0, sizeof(grey))
        memset(red, 0, sizeof(red))
        for i in range(4):
            y, x = 1 + patch // 12 * 2 + i // 2, 1 + patch % 12 * 2 + i % 2
            for lane in range(LANES):
                grey[lane] += lanes.grey[y][x][lane]
                red[lane] += lanes.bgr[y][3 * x + 2][lane] - lanes.bgr[y][3 * x + 1][lane]
        for lane in range(LANES):
            lanes.feature[HOG + patch][lane] = grey[lane] >> 4
            lanes.feature[HOG + TONES + patch][lane] = _least(255, _most(0, (red[lane] >> 1) + 128))
    for i in range(2):
        first = HOG + i * TONES
        for patch in range(TONES - FINE):
            fine = first + patch // 6 * 24 + patch % 6 * 2
            for lane in range(LANES):
                grey[lane] = (lanes.feature[fine][lane] + lanes.feature[fine + 1][lane]
                              + lanes.feature[fine + 12][lane] + lanes.feature[fine + 13][lane])
            for lane in range(LANES):
                lanes.feature[first + FINE + patch][lane] = grey[lane] >> 2


cdef inline const uint8_t* _pixel(const Lanes* lanes, int index) noexcept nogil:
    return &lanes.bgr[1 + index // WINDOW][3 + 3 * (index % WINDOW)][0]


cdef inline uint8_t _gap(uint8_t a, uint8_t b) noexcept nogil:
    return (a if a > b else b) - (a if a < b else b)


cdef inline void _tree(Lanes* lanes, const int16_t* test, int depth, uint16_t* out) noexcept nogil:
    cdef uint16_t code[LANES]
    cdef int16_t margin[LANES]
    cdef const uint8_t* a
    cdef const uint8_t* b
    cdef const uint8_t* c
    cdef int level, lane, i
    memset(code, 0, sizeof(code))
    for level in range(depth):
        if test[0] == 0:  # is feature a above feature b by more than a threshold?
            a, b = lanes.feature[test[1]], lanes.feature[test[2]]
            for lane in range(LANES):
                margin[lane] = a[lane] - b[lane] - test[3]
        else:  # colour triplet: is pixel b more like a than like c?
            a, b, c = _pixel(lanes, test[1]), _pixel(lanes, test[2]), _pixel(lanes, test[3])
            memset(margin, 0, sizeof(margin))
            for i in range(3):
                for lane in range(LANES):
                    margin[lane] += _gap(b[lane], c[lane]) - _gap(a[lane], b[lane])
                a, b, c = a + LANES, b + LANES, c + LANES
        for lane in range(LANES):
            code[lane] = 2 * code[lane] + (margin[lane] > 0)
        test += 4
    memcpy(out, code, sizeof(code))


def tree_codes(const uint8_t[:, :, :, ::1] heads, const int16_t[:, :, ::1] tests, uint16_t[:, ::1] out):
    """out[head, tree]: the outcomes of the tree's tests, the first in the highest bit."""
    cdef Lanes lanes
    cdef uint16_t code[LANES]
    cdef Py_ssize_t group, first, count, tree, lane
    with nogil:
        for group in range((heads.shape[0] + LANES - 1) // LANES):
            first = group * LANES
            count = min(LANES, heads.shape[0] - first)
            _load(&heads[first, 0, 0, 0], count, &lanes)
            _hog(&lanes)
            _tones(&lanes)
            for tree in range(tests.shape[0]):
                _tree(&lanes, &tests[tree, 0, 0], tests.shape[1], code)
                for lane in range(count):
                    out[first + lane, tree] = code[lane]


cdef inline void _add_leaves(const uint16_t* code, const int32_t* table, Py_ssize_t trees,
                             Py_ssize_t width, const uint8_t* leaves, int32_t* rows,
                             float* out) noexcept nogil:
    cdef uint16_t total[BINS]
    cdef const uint8_t* leaf
    cdef Py_ssize_t tree, k
    for tree in range(trees):
        rows[tree] = table[tree * width + code[tree]]
    memset(total, 0, sizeof(total))
    for tree in range(trees):
        leaf = leaves + <Py_ssize_t>rows[tree] * BINS
        for k in range(BINS):
            total[k] += leaf[k]
    for k in range(BINS):
        out[k] = total[k]


def sum_leaves(const uint16_t[:, ::1] codes, const int32_t[:, ::1] row_of_code,
               const uint8_t[:, ::1] leaves, int32_t[:, ::1] rows, float[:, ::1] sums):
    """rows[head, tree]: the leaf that each code reaches. sums[head]: those leaves added up."""
    cdef Py_ssize_t head
    with nogil:
        for head in range(codes.shape[0]):
            _add_leaves(&codes[head, 0], &row_of_code[0, 0], codes.shape[1], row_of_code.shape[1],
                        &leaves[0, 0], &rows[head, 0], &sums[head, 0])
