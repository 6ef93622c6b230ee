"""The inner loops of the model's three levels. Shapes and indices are checked by the callers."""

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

cdef enum:
    DIMS = 48  # of a projected descriptor
    OUTPUTS = 16  # of a word's statistics: whole vectors
    ANGLES = 181

PROJECTED, STATISTICS = DIMS, OUTPUTS


cdef inline void _project(const float* row, const float[:, ::1] projection, float* out) noexcept nogil:
    cdef float total[DIMS]
    cdef const float* weights
    cdef Py_ssize_t i, k
    memset(total, 0, sizeof(total))
    for i in range(projection.shape[0]):
        weights = &projection[i, 0]
        for k in range(DIMS):
            total[k] += row[i] * weights[k]
    memcpy(out, total, sizeof(total))


cdef inline float _gap(const float* point, const float* centre) noexcept nogil:
    cdef float part[16]
    cdef int i, k
    memset(part, 0, sizeof(part))
    for i in range(DIMS // 16):
        for k in range(16):
            part[k] += (point[16 * i + k] - centre[16 * i + k]) * (point[16 * i + k] - centre[16 * i + k])
    for k in range(4):
        part[k] += part[4 + k] + part[8 + k] + part[12 + k]
    return part[0] + part[1] + part[2] + part[3]


cdef inline Py_ssize_t _quantise(float* point, const float[:, ::1] centres) noexcept nogil:
    """Walks down the k-means tree to a word, and leaves the point's offset from it."""
    cdef Py_ssize_t k, node = 0, inner = centres.shape[0] // 2
    while node < inner:
        node = 2 * node + 1
        node += _gap(point, &centres[node + 1, 0]) < _gap(point, &centres[node, 0])
    for k in range(DIMS):
        point[k] -= centres[node, k]
    return node - inner


def quantise(float[:, ::1] points, const float[:, ::1] centres, int32_t[::1] words):
    """For training: each projected point's word. The points become their offsets."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(points.shape[0]):
            words[i] = _quantise(&points[i, 0], centres)


def pool(const float[:, ::1] rows, const float[:, ::1] projection, const float[:, ::1] centres,
         const int16_t[:, :, ::1] statistics, float[::1] out):
    """Adds up what each row's word, and its offset from that word, say about the pose."""
    cdef float point[DIMS + 1]
    cdef float total[OUTPUTS]
    cdef const int16_t* table
    cdef Py_ssize_t row, i, k
    memset(total, 0, sizeof(total))
    point[DIMS] = 1
    with nogil:
        for row in range(rows.shape[0]):
            _project(&rows[row, 0], projection, point)
            table = &statistics[_quantise(point, centres), 0, 0]
            for i in range(DIMS + 1):
                for k in range(OUTPUTS):
                    total[k] += point[i] * table[i * OUTPUTS + k]
        for k in range(OUTPUTS):
            out[k] = total[k]


def tree_codes(const float[::1] values, const uint8_t[:, :, ::1] feature,
               const float[:, :, ::1] threshold, uint16_t[:, ::1] out):
    """out[forest, tree]: the forest's number, and below it the turns that the tree takes."""
    cdef Py_ssize_t forest, tree, node, span
    with nogil:
        for forest in range(feature.shape[0]):
            span = 1
            for tree in range(feature.shape[1]):
                out[forest, tree] = 0
            while span <= feature.shape[2]:  # level by level, so that the trees' loads overlap
                for tree in range(feature.shape[1]):
                    node = span - 1 + out[forest, tree]
                    out[forest, tree] = 2 * out[forest, tree] + (
                        values[feature[forest, tree, node]] > threshold[forest, tree, node])
                span *= 2
            for tree in range(feature.shape[1]):
                out[forest, tree] += forest * span


def spread(const float[::1] p, const float[::1] step, float[::1] out):
    """out: p after a step whose chances, for -180 to 180 degrees, are `step`; it adds up to 1."""
    cdef float total[ANGLES]
    cdef float mass = 0
    cdef const float* row
    cdef int i, k
    memset(total, 0, sizeof(total))
    with nogil:
        for i in range(ANGLES):
            row = &step[ANGLES - 1 - i]
            for k in range(ANGLES):
                total[k] += p[i] * row[k]
        for k in range(ANGLES):
            mass += total[k]
        for k in range(ANGLES):
            out[k] = total[k] / mass
