"""How surely each person's head points at each target."""

from libc.math cimport M_PI, atan2, fabs, rint, sqrt

cdef enum:
    BINS = 32

cdef double BIN = 2 * M_PI / BINS


cdef inline double clamp(double x, double low, double high) noexcept nogil:
    return low if x < low else high if x > high else x


cdef double facing_one(const float* p, double origin, double x, double y, const double* line,
                       double margin, double glancing) noexcept nogil:
    cdef double ax = line[0] - x, ay = line[1] - y, bx = line[2] - x, by = line[3] - y
    cdef double dx = bx - ax, dy = by - ay, square = dx * dx + dy * dy
    cdef double side = ax * by - ay * bx
    cdef double along = clamp(-(ax * dx + ay * dy) / square, 0, 1)
    cdef double distance = sqrt((ax + along * dx) ** 2 + (ay + along * dy) ** 2)
    # Written so that a NaN anywhere means no.
    if not (distance <= line[5] and side * line[4] >= 0
            and fabs(side) >= glancing * distance * sqrt(square)):
        return 0
    cdef double span = atan2(side, ax * bx + ay * by)
    cdef double middle = (atan2(ax, -ay) + span / 2 - origin) / BIN
    cdef double reach = (fabs(span) / 2 + margin) / BIN
    cdef double weight, off, mass = 0, blind = 0
    cdef int i
    middle -= BINS * rint(middle / BINS)
    for i in range(-BINS // 2, BINS // 2):
        off = fabs(i - middle)
        weight = clamp(reach + 0.5 - min(off, BINS - off), 0, 1)
        mass += weight * p[i & (BINS - 1)]
        blind += weight / BINS
    return clamp((mass - blind) / (1 - blind), 0, 1)


def facing(const double[:, :] place_m, const float[:, ::1] posterior, const double[:] origin_deg,
           const double[:, ::1] lines, double margin_deg, double glancing):
    """For each person, a list with a number for each line; see `Targets.facing`.

    lines: (T, 6) x and y of both ends, the side that shows (1, -1 or 0 for both), and the range.
    glancing: the sine of the least angle between a line and the sight of it.
    """
    cdef Py_ssize_t i, k, count = place_m.shape[0]
    if (posterior.shape[0], posterior.shape[1], origin_deg.shape[0], place_m.shape[1],
            lines.shape[1]) != (count, BINS, count, 2, 6):
        raise ValueError("the arrays' shapes do not agree")
    return [
        [
            facing_one(&posterior[i, 0], origin_deg[i] * M_PI / 180, place_m[i, 0], place_m[i, 1],
                       &lines[k, 0], margin_deg * M_PI / 180, glancing)
            for k in range(lines.shape[0])
        ]
        for i in range(count)
    ]
