"""How surely each person's head points at each target. Angles are in bins unless named."""

from libc.math cimport M_PI, atan2, fabs, isnan, lrint, rint, sqrt

cdef enum:
    BINS = 32
    MOST_LINES = 64

cdef double BIN = 2 * M_PI / BINS, BIN_DEG = 360.0 / BINS

cdef struct Span:
    double middle, half, distance_m
    bint near


cdef inline double clamp(double x, double low, double high) noexcept nogil:
    return low if x < low else high if x > high else x


cdef bint find_span(const double* line, double x, double y, double glancing, Span* span) noexcept nogil:
    """The headings in which a line lies from (x, y). False if it cannot be seen from there."""
    cdef double ax = line[0] - x, ay = line[1] - y, bx = line[2] - x, by = line[3] - y
    cdef double dx = bx - ax, dy = by - ay, square = dx * dx + dy * dy
    cdef double side = ax * by - ay * bx
    cdef double along = clamp(-(ax * dx + ay * dy) / square, 0, 1)
    span.distance_m = sqrt((ax + along * dx) ** 2 + (ay + along * dy) ** 2)
    # Written so that a NaN anywhere means no.
    span.near = span.distance_m <= line[5] and side * line[4] >= 0
    if not (span.near and fabs(side) >= glancing * span.distance_m * sqrt(square)):
        return False
    span.half = atan2(side, ax * bx + ay * by) / 2 / BIN
    span.middle, span.half = atan2(ax, -ay) / BIN + span.half, fabs(span.half)
    return True


cdef double mass_within(const double* p, double middle, double reach) noexcept nogil:
    cdef double off, mass = 0
    cdef int k
    middle -= BINS * rint(middle / BINS)
    for k in range(-BINS // 2, BINS // 2):
        off = fabs(k - middle)
        mass += clamp(reach + 0.5 - min(off, BINS - off), 0, 1) * p[k & (BINS - 1)]
    return mass


cdef void discount(const double* posterior, const double* habit, double path, double* p) noexcept nogil:
    """Divides out the habit of looking along the `path`, unless that is NaN."""
    cdef int k, shift = 0 if isnan(path) else lrint(path)
    cdef double total = 0
    for k in range(BINS):
        p[k] = posterior[k] if isnan(path) else posterior[k] / habit[(k - shift) & (BINS - 1)]
        total += p[k]
    for k in range(BINS):
        p[k] /= total


def facing(const double[:, :] place_m, const double[:, ::1] posterior, const double[:] origin_deg,
           list walk_deg, const double[::1] habit, const double[:, ::1] lines, double margin_deg,
           double margin_m, double glancing):
    """For each person, a list with a number for each line; see `Targets.facing`.

    walk_deg: NaN for those who stand. habit: (32,) how walkers' heads lie about their path.
    lines: (T, 6) x and y of both ends, the side that shows (1, -1 or 0 for both), and the range.
    glancing: the sine of the least angle between a line and the sight of it.
    """
    cdef Py_ssize_t i, k, count = place_m.shape[0], targets = lines.shape[0]
    cdef double p[BINS]
    cdef double score[MOST_LINES]
    cdef double density[MOST_LINES]
    cdef bint near[MOST_LINES]
    cdef double x, y, middle, reach, blind, densest
    cdef Span span
    if (posterior.shape[0] != count or origin_deg.shape[0] != count or len(walk_deg) != count
            or posterior.shape[1] != BINS or habit.shape[0] != BINS or place_m.shape[1] != 2
            or lines.shape[1] != 6 or targets > MOST_LINES):
        raise ValueError("the arrays' shapes do not agree")
    out = []
    for i in range(count):
        x, y, densest = place_m[i, 0], place_m[i, 1], 1e-12
        discount(&posterior[i, 0], &habit[0],
                 (<double>walk_deg[i] - origin_deg[i]) / BIN_DEG - atan2(x, y) / BIN, p)
        for k in range(targets):
            score[k] = density[k] = 0
            if find_span(&lines[k, 0], x, y, glancing, &span):
                middle = span.middle - origin_deg[i] / BIN_DEG
                reach = span.half + min(margin_deg / BIN_DEG, atan2(margin_m, span.distance_m) / BIN)
                blind = 2 * reach / BINS
                score[k] = clamp((mass_within(p, middle, reach) - blind) / (1 - blind), 0, 1)
                density[k] = mass_within(p, middle, span.half + 0.5) / (span.half + 0.5) + 1e-12
                densest = max(densest, density[k])
            near[k] = span.near
        out.append([score[k] * (density[k] / densest) ** 2 if near[k] else None for k in range(targets)])
    return out
