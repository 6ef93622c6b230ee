"""How surely each person's head points at each target. Angles are in bins unless named."""

from libc.math cimport M_PI, atan2, cos, fabs, hypot, lrint, rint, sin, sqrt

from scenegaze.geometry.angles import WALKING_MPS

# The eyes make up some of a turn, so a head may point beside what is looked at: by the lesser of
# these. The second keeps a small, far target from claiming everyone who faces its side of the room.
# Both were tuned on simulated shoppers.
MARGIN_DEG, MARGIN_M = 22.0, 1.5
GLANCING_DEG = 30.0  # seen more nearly edge-on, a display shows nothing
# A head that points more nearly along a line is passing it, however near its far end lies. Without
# this, those who walked beside a shopping centre's windows were among their watchers.
ALONG_DEG = 15.0
# However wide a screen looks, the eyes cover its far corners before the head turns this much.
WIDEST_TURN_DEG = 45.0
# Places are no surer than this, so someone who seems nearer to a line may be on either side of it.
ARMS_LENGTH_M = 0.5

cdef enum:
    BINS = 32
    MOST_LINES = 64

cdef enum Column:
    AX, AY, BX, BY, SIDE, RANGE, AT_CAMERA, COLUMNS

cdef double BIN = 2 * M_PI / BINS, BIN_DEG = 360.0 / BINS
cdef double MARGIN = MARGIN_DEG / BIN_DEG, MARGIN_WIDTH_M = MARGIN_M
cdef double GLANCING_SINE = sin(GLANCING_DEG * M_PI / 180), WIDEST_TURN = WIDEST_TURN_DEG / BIN_DEG
cdef double WIDEST_ASIDE = (90 - ALONG_DEG) / BIN_DEG
cdef double WALKING = WALKING_MPS, ARMS_LENGTH = ARMS_LENGTH_M

cdef enum Visibility:
    OUT_OF_REACH, EDGE_ON, IN_VIEW

cdef struct Span:
    double middle, half
    double wide_middle, wide_half  # with the margin


cdef inline double clamp(double x, double low, double high) noexcept nogil:
    return low if x < low else high if x > high else x


cdef void step_back(const double* line, const double* p, double origin, double* x, double* y) noexcept nogil:
    """Moves someone who seems to touch a line to arm's length from it: on the side that shows or,
    if both do, on the one from which their likeliest heading meets it."""
    cdef double dx = line[<int>BX] - line[<int>AX], dy = line[<int>BY] - line[<int>AY]
    cdef double square = dx * dx + dy * dy, side = line[<int>SIDE], heading
    cdef double along = clamp(
        ((x[0] - line[<int>AX]) * dx + (y[0] - line[<int>AY]) * dy) / square, 0, 1)
    cdef double nearest_x = line[<int>AX] + along * dx, nearest_y = line[<int>AY] + along * dy
    cdef int k, likeliest = 0
    if not (x[0] - nearest_x) ** 2 + (y[0] - nearest_y) ** 2 < ARMS_LENGTH ** 2:
        return
    if side == 0:
        for k in range(BINS):
            likeliest = k if p[k] > p[likeliest] else likeliest
        heading = (origin + likeliest) * BIN
        side = 1 if dy * sin(heading) + dx * cos(heading) > 0 else -1
    x[0] = nearest_x - side * ARMS_LENGTH * dy / sqrt(square)
    y[0] = nearest_y + side * ARMS_LENGTH * dx / sqrt(square)


cdef Visibility find_span(const double* line, double x, double y, Span* span) noexcept nogil:
    """The headings in which a line lies from (x, y), if it is in view."""
    cdef double ax = line[<int>AX] - x, ay = line[<int>AY] - y
    cdef double bx = line[<int>BX] - x, by = line[<int>BY] - y
    cdef double dx = bx - ax, dy = by - ay, square = dx * dx + dy * dy
    cdef double side = ax * by - ay * bx
    cdef double along = clamp(-(ax * dx + ay * dy) / square, 0, 1)
    cdef double distance_m = sqrt((ax + along * dx) ** 2 + (ay + along * dy) ** 2)
    cdef double margin, reach, normal, low, high
    # Written so that a NaN anywhere means no.
    if not (distance_m <= line[<int>RANGE] + 1e-9 and side * line[<int>SIDE] >= 0):
        return OUT_OF_REACH
    if fabs(side) < GLANCING_SINE * distance_m * sqrt(square):
        return EDGE_ON
    span.half = atan2(side, ax * bx + ay * by) / 2 / BIN
    span.middle, span.half = atan2(ax, -ay) / BIN + span.half, fabs(span.half)
    margin = min(MARGIN, atan2(MARGIN_WIDTH_M, distance_m) / BIN)
    if line[<int>AT_CAMERA]:  # faces are read closely, so a wide screen needs little margin
        reach = min(hypot(span.half, margin), WIDEST_TURN)
    else:
        reach = span.half + margin
    normal = atan2(side * dy, side * dx) / BIN  # the heading that meets the line squarely
    normal += BINS * rint((span.middle - normal) / BINS)
    low = max(span.middle - reach, normal - WIDEST_ASIDE)
    high = min(span.middle + reach, normal + WIDEST_ASIDE)
    span.wide_middle, span.wide_half = (low + high) / 2, max(high - low, 0) / 2
    return IN_VIEW


cdef double mass_within(const double* p, double middle, double reach) noexcept nogil:
    cdef double off, mass = 0
    cdef int k
    middle -= BINS * rint(middle / BINS)
    for k in range(-BINS // 2, BINS // 2):
        off = fabs(k - middle)
        mass += clamp(reach + 0.5 - min(off, BINS - off), 0, 1) * p[k & (BINS - 1)]
    return mass


cdef void discount(const double* posterior, const double* habit, double path, double* p) noexcept nogil:
    """Divides out the habit of looking along the `path`."""
    cdef int k, shift = lrint(path)
    cdef double total = 0
    for k in range(BINS):
        p[k] = posterior[k] / habit[(k - shift) & (BINS - 1)]
        total += p[k]
    for k in range(BINS):
        p[k] /= total


cdef bint follows_path(person) except -1:
    """Whether their direction was drawn toward their path. A near face's is not."""
    return person.walk_deg is not None and person.speed_mps > WALKING and person.method != "fine"


def facing(list people, const double[:, :] place_m, const double[:, ::1] posterior,
           const double[:] origin_deg, const double[::1] habit, const double[:, ::1] lines,
           tuple names):
    """For each person, the scores of the lines within whose reach they are, by name, or None if
    there is no such line; see `Targets.facing`.

    habit: (32,) how walkers' heads lie about their path.
    lines: (T, 7) x and y of both ends, the side that shows (1, -1 or 0 for both), the range, and
        whether it is at the camera, in which case people are as far away as their `distance_m`.
    """
    cdef Py_ssize_t i, k, count = len(people), targets = len(names)
    cdef double discounted[BINS]
    cdef double score[MOST_LINES]
    cdef double density[MOST_LINES]
    cdef Visibility visibility[MOST_LINES]
    cdef const double* p
    cdef double x, y, from_x, from_y, scale, origin, mass, blind, densest
    cdef dict scores
    cdef Span span
    if (place_m.shape[0] != count or posterior.shape[0] != count or origin_deg.shape[0] != count
            or posterior.shape[1] != BINS or habit.shape[0] != BINS or place_m.shape[1] != 2
            or lines.shape[0] != targets or lines.shape[1] != COLUMNS or targets > MOST_LINES):
        raise ValueError("the arrays' shapes do not agree")
    out = []
    for i in range(count):
        person, scores, p, densest = people[i], None, NULL, 1e-12
        x, y, origin = place_m[i, 0], place_m[i, 1], origin_deg[i] / BIN_DEG
        for k in range(targets):
            from_x, from_y = x, y
            if lines[k, <int>AT_CAMERA]:
                scale = <double>person.distance_m / hypot(x, y)
                from_x, from_y = scale * x, scale * y
            else:
                step_back(&lines[k, 0], &posterior[i, 0], origin, &from_x, &from_y)
            visibility[k] = find_span(&lines[k, 0], from_x, from_y, &span)
            score[k] = density[k] = 0
            if visibility[k] != IN_VIEW:
                continue
            if p == NULL:
                p = &posterior[i, 0]
                if follows_path(person):
                    discount(p, &habit[0],
                             <double>person.walk_deg / BIN_DEG - origin - atan2(x, y) / BIN, discounted)
                    p = discounted
            mass = mass_within(p, span.wide_middle - origin, span.wide_half)
            blind = 2 * span.wide_half / BINS
            score[k] = clamp((mass - blind) / (1 - blind), 0, 1)
            density[k] = mass_within(p, span.middle - origin, span.half + 0.5) / (span.half + 0.5) + 1e-12
            densest = max(densest, density[k])
        for k in range(targets):
            if visibility[k] != OUT_OF_REACH:
                if scores is None:
                    scores = {}
                scores[names[k]] = score[k] * (density[k] / densest) ** 2
        out.append(scores)
    return out
