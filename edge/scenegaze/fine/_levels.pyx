"""The inner loops of the model's three levels. Shapes and indices are checked by the callers."""

from libc.math cimport exp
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


def kernel_density(const float[::1] poses, const float[::1] centres, double kernel, float[::1] out):
    """As `density.kernel_density`. The poses are evenly spaced, and all angles are in degrees."""
    cdef double total[ANGLES]
    cdef double pose, centre, variance, height, ratio, decay, mass = 0
    cdef double pose_mean = 0, pose_square = 0, centre_mean = 0, centre_square = 0
    cdef Py_ssize_t i, k, count = poses.shape[0]
    with nogil:
        for i in range(count):
            pose, centre = 180.0 * i / (count - 1) - 90, _within_reach(centres[i])
            pose_mean += poses[i] * pose
            pose_square += poses[i] * pose * pose
            centre_mean += poses[i] * centre
            centre_square += poses[i] * centre * centre
        variance = kernel * kernel + max(
            0, pose_square - pose_mean * pose_mean - centre_square + centre_mean * centre_mean)
        decay = exp(-1 / variance)
        for k in range(ANGLES):
            total[k] = 1e-9
        for i in range(count):
            # From one degree to the next a Gaussian changes by a ratio, which itself decays
            # steadily. That saves an exponential for each degree.
            centre = _within_reach(centres[i]) + 90
            height = poses[i] * exp(-0.5 * centre * centre / variance)
            ratio = exp((centre - 0.5) / variance)
            for k in range(ANGLES):
                total[k] += height
                height, ratio = height * ratio, ratio * decay
        for k in range(ANGLES):
            mass += total[k]
        for k in range(ANGLES):
            out[k] = total[k] / mass


cdef inline double _within_reach(double centre) noexcept nogil:
    """A kernel may lie a little past profile, but not so far that nothing of it is left."""
    return min(max(centre, -100), 100)


def peak(const float[::1] density):
    """The centroid, as an index, of what stands above half the height of the highest peak."""
    cdef Py_ssize_t i, top = 0
    cdef double half, mass = 0, moment = 0
    for i in range(density.shape[0]):
        if density[i] > density[top]:
            top = i
    half, i = density[top] / 2, top
    while i > 0 and density[i - 1] > half:
        i -= 1
    while i < density.shape[0] and density[i] > half:
        mass += density[i] - half
        moment += (density[i] - half) * i
        i += 1
    return moment / mass if mass else top
