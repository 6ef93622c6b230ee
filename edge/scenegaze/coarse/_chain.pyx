"""Sum-product on one person's chain of (rotation state, direction). Tables are checked in chain.py.

The 32 direction bins of a frame are laid out from its `origin`. While the person walks, that is
the walking direction, so head motion is relative to it (section 2.4); while they stand, the origin
stays put, so it is absolute. The rotation state is that of the interval that led to the frame.
The device's filter and the trainer's smoother are the same `push` and `pull`.
"""

from libc.math cimport INFINITY, M_PI, atan2, ceil, expf, floor, hypot, lround, remainder
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from scenegaze.geometry.angles import WALKING_MPS

STEP_REACH = REACH
MAX_GAP_S = 3.0  # a track unseen for longer starts afresh

cdef double max_gap_s = MAX_GAP_S
cdef double walking_mps = WALKING_MPS
cdef double ONSET_S = 1.0  # after standing this long, setting off is wholly new evidence
cdef double FIRST_S = 0.2  # the interval that a track's first image is taken to stand for
cdef float FLOOR = 1e-4  # no single image rules a direction out
cdef float bin_gaps[BINS]
bin_gaps[:] = [min(i, BINS - i) for i in range(BINS)]

cdef inline int _nearest(const float* grid, Py_ssize_t size, double value) noexcept nogil:
    """The entry of a rising grid that is nearest in ratio."""
    cdef int k = 0
    while k + 1 < size and value * value > grid[k] * grid[k + 1]:
        k += 1
    return k


cdef inline void _normalise(float* p, int size) noexcept nogil:
    cdef float part[8]  # eight running sums, because a single one cannot be vectorised
    cdef float total = 0
    cdef int i, k
    for k in range(8):
        part[k] = 0
    for i in range(size // 8):
        for k in range(8):
            part[k] += p[8 * i + k]
    for k in range(8):
        total += part[k]
    total = 1 / total
    for i in range(size):
        # The tiny term keeps every state reachable and the arithmetic clear of denormals.
        p[i] = p[i] * total + <float>1e-15


cdef inline void _roll(float* p, int bins) noexcept nogil:
    """Bin k takes the value of bin k + bins."""
    cdef float old[STATES]
    cdef int k
    memcpy(old, p, sizeof(old))
    for k in range(STATES):
        p[k] = old[k // BINS * BINS + ((k + bins) & (BINS - 1))]


cdef inline void _rotate(const Tables* m, int interval, int sign, float* p) noexcept nogil:
    """M: spreads each rotation state by its own step kernel; backwards if sign is -1."""
    cdef float ring[3 * BINS]
    cdef float total[BINS]
    cdef const float* source
    cdef float weight = m.slip[interval]
    cdef int state, j, k
    for state in range(3):
        for j in range(3):
            memcpy(ring + j * BINS, p + state * BINS, sizeof(total))
        if state == 0:
            for k in range(BINS):
                total[k] = ((1 - 2 * weight) * ring[BINS + k]
                            + weight * (ring[BINS + k - 1] + ring[BINS + k + 1]))
        else:
            for k in range(BINS):
                total[k] = 0
            for j in range(REACH + 1):
                weight = m.turn[interval * (REACH + 1) + j]
                source = ring + BINS + (-j if state == 1 else j) * sign
                for k in range(BINS):
                    total[k] += weight * source[k]
        memcpy(p + state * BINS, total, sizeof(total))


cdef inline void _switch(const Tables* m, const Frame* into, bint backwards, float* p) noexcept nogil:
    """A with T's weights: the chance of each next rotation state, given this one and the direction."""
    cdef const float* table = m.switch + (into.interval * 2 + into.relative) * 3 * STATES
    cdef int given = BINS if backwards else STATES
    cdef int wanted = STATES if backwards else BINS
    cdef float out[STATES]
    cdef const float* row
    cdef int state, k
    for state in range(3):
        row = table + state * wanted
        for k in range(BINS):
            out[state * BINS + k] = (row[k] * p[k] + row[given + k] * p[BINS + k]
                                     + row[2 * given + k] * p[2 * BINS + k])
    memcpy(p, out, sizeof(out))


cdef void _image_factor(const float* log_like, double origin, float weight, float* out) noexcept nogil:
    """The forest's likelihood, read off at the bins that start at `origin`."""
    cdef int whole = <int>floor(origin)
    cdef float part = origin - whole
    cdef float top = -INFINITY
    cdef int k
    for k in range(BINS):
        out[k] = ((1 - part) * log_like[(whole + k) & (BINS - 1)]
                  + part * log_like[(whole + k + 1) & (BINS - 1)])
        top = max(top, out[k])
    for k in range(BINS):
        out[k] = expf(weight * (out[k] - top)) + FLOOR


cdef bint push(const Tables* m, Chain* chain, double t, const double* velocity,
               const float* log_like, const float* more, int changed) noexcept nogil:
    """Appends a frame and filters it. log_like is NULL for a hidden head, and `changed`
    (equation 5) negative when unknown. `more` is NULL, or a second image factor that counts in
    full. Returns False if memory ran out."""
    cdef Frame* f
    cdef const Frame* last = &chain.last
    cdef double dt = t - last.t
    cdef double path = atan2(velocity[0], -velocity[1]) * BINS / (2 * M_PI)
    cdef float image[BINS]
    cdef float second[BINS]
    cdef float still = 1, onset
    cdef const float* steady = m.start + STATES
    cdef int k, table
    if chain.pending == chain.capacity:
        f = <Frame*>realloc(chain.frames, (2 * chain.capacity + 4) * sizeof(Frame))
        if f == NULL:
            return False
        chain.frames, chain.capacity = f, 2 * chain.capacity + 4
    f = chain.frames + chain.pending
    f.t, f.roll = t, 0
    f.walking = hypot(velocity[0], velocity[1]) > walking_mps
    f.origin = path if f.walking else last.origin if chain.started else 0
    if log_like == NULL:
        for k in range(BINS):
            image[k] = 1
    else:
        # Frames close in time show the same errors, so they share one image's worth of evidence.
        _image_factor(log_like, f.origin,
                      min(1, (dt if chain.started else FIRST_S) / m.evidence_s[f.walking]), image)
    if more != NULL:
        _image_factor(more, f.origin, 1, second)
        for k in range(BINS):
            image[k] *= second[k]
    if chain.started:
        f.relative = f.walking and last.walking
        f.steps = max(1, <int>ceil(dt / m.interval_s[m.intervals - 1]))
        f.interval = _nearest(m.interval_s, m.intervals, dt / f.steps)
        memcpy(f.forward, last.forward, sizeof(f.forward))
        for k in range(f.steps):
            _switch(m, f, False, f.forward)
            _rotate(m, f.interval, 1, f.forward)
        if f.walking and not last.walking:  # people set off the way that they are looking
            f.roll = lround(f.origin - last.origin)
            _roll(f.forward, f.roll)
            onset = min(1, (t - chain.walked_t) / ONSET_S)
            for k in range(BINS):
                image[k] *= 1 - onset + onset * BINS * (
                    steady[k] + steady[BINS + k] + steady[2 * BINS + k])
        if changed >= 0:  # equation 7, fading out on intervals that it was not learned for
            table = _nearest(m.change_interval_s, m.change_intervals, dt)
            still = 1 + (m.change[table * (m.trees + 1) + changed] - 1) * min(
                dt / m.change_interval_s[table], m.change_interval_s[table] / dt)
    else:
        memcpy(f.forward, m.start + f.walking * STATES, sizeof(f.forward))
        chain.walked_t = -INFINITY
    for k in range(BINS):
        f.evidence[k] = image[k] * still
        f.evidence[BINS + k] = f.evidence[2 * BINS + k] = image[k]
    for k in range(STATES):
        f.forward[k] *= f.evidence[k]
    _normalise(f.forward, STATES)
    if f.walking:
        chain.walked_t = t
    chain.last, chain.started = f[0], True
    chain.pending += 1
    return True


cdef void pull(const Tables* m, Chain* chain, Py_ssize_t count) noexcept nogil:
    """Turns `forward` of the oldest `count` pending frames into the posterior, given all frames."""
    cdef float back[STATES]
    cdef Frame* f
    cdef Py_ssize_t i
    cdef int k
    for k in range(STATES):
        back[k] = 1
    for i in range(chain.pending - 1, -1, -1):
        f = chain.frames + i
        if i < count:
            for k in range(STATES):
                f.forward[k] *= back[k]
            _normalise(f.forward, STATES)
        if i:
            for k in range(STATES):
                back[k] *= f.evidence[k]
            _normalise(back, STATES)
            if f.roll:
                _roll(back, -f.roll)
            for k in range(f.steps):
                _rotate(m, f.interval, -1, back)
                _switch(m, f, True, back)


cdef inline void _convolve(const float* kernel, const float* p, float* out) noexcept nogil:
    cdef float ring[2 * BINS]
    cdef float total[BINS]
    cdef int j, k
    for k in range(BINS):
        ring[k] = ring[BINS + k] = p[k]
        total[k] = 0
    for j in range(BINS):
        for k in range(BINS):
            total[k] += kernel[j] * ring[BINS - j + k]
    memcpy(out, total, sizeof(total))


cdef void directions(const Tables* m, const Frame* f, float* p) noexcept nogil:
    cdef int k
    for k in range(BINS):
        p[k] = f.forward[k] + f.forward[BINS + k] + f.forward[2 * BINS + k]
    _convolve(m.blur + f.walking * BINS, p, p)


cdef inline double _within(const double* below, double centre, double half) noexcept nogil:
    """The mass within `half` bins of `centre`, where below[k] is the mass before position k."""
    cdef double high = centre + half, low = centre - half
    cdef int h = <int>high, l = <int>low
    return (below[h] + (high - h) * (below[h + 1] - below[h])
            - below[l] - (low - l) * (below[l + 1] - below[l]))


cdef void summarise_one(const float* p, double origin, double* out) noexcept nogil:
    """Writes yaw (the circular median, which has the least mean error), confidence and interval."""
    cdef float cost[BINS]
    cdef double below[2 * BINS + 2]
    cdef double centre, half, low = 0, high = BINS // 2
    cdef int k, best = 0
    _convolve(bin_gaps, p, cost)
    for k in range(BINS):
        if cost[k] < cost[best]:
            best = k
    below[0] = 0  # two turns of the circle, with the best bin from position BINS to BINS + 1
    for k in range(2 * BINS + 1):
        below[k + 1] = below[k] + p[(best + k) & (BINS - 1)]
    centre = (_within(below, BINS + 8.5, 8) - _within(below, BINS - 7.5, 8)) / (2 * p[best] + 1e-9)
    centre = BINS + 0.5 + max(-0.5, min(0.5, centre))
    for k in range(10):
        half = (low + high) / 2
        if _within(below, centre, half) < 0.8:
            low = half
        else:
            high = half
    out[0] = remainder((origin + best + centre - BINS - 0.5) * 360 / BINS, 360)
    out[1] = min(1, _within(below, centre, 22.5 * BINS / 360))
    out[2] = (low + high) / 2 * 360 / BINS


def summarise(const float[:, ::1] p, double[:, ::1] out):
    cdef Py_ssize_t i
    with nogil:
        for i in range(p.shape[0]):
            summarise_one(&p[i, 0], 0, &out[i, 0])


cdef inline const float* _data(array) except NULL:
    cdef const float[::1] flat = array.reshape(-1)
    return &flat[0]


cdef Tables tables(model) except *:
    """Pointers into a ChainModel, which the caller keeps alive."""
    motion = model.motion
    return Tables(
        len(motion.interval_s), len(model.change), model.change.shape[1] - 1,
        _data(motion.interval_s), _data(motion.slip), _data(motion.turn), _data(motion.switch),
        _data(motion.start), _data(model.change_interval_s), _data(model.change),
        _data(model.evidence_s), _data(model.blur))


def smooth(model, const int64_t[::1] track, const double[::1] t, const double[:, ::1] velocity,
           const float[:, ::1] log_like, const int32_t[::1] changed, float[:, ::1] direction,
           float[::1] still, double[:, ::1] summary):
    """Forward-backward over whole tracks, whose rows are sorted by track and time."""
    cdef Tables m = tables(model)
    cdef Chain chain
    cdef Py_ssize_t i, j, row, rows = t.shape[0]
    cdef float p[BINS]
    cdef float part
    cdef int k, whole
    cdef bint room = True
    chain.frames, chain.pending, chain.capacity, chain.started, chain.last.t = NULL, 0, 0, False, 0
    with nogil:
        for i in range(rows):
            room = push(&m, &chain, t[i], &velocity[i, 0], &log_like[i, 0], NULL, changed[i])
            if not room:
                break
            if i + 1 < rows and track[i + 1] == track[i] and t[i + 1] - t[i] <= max_gap_s:
                continue
            pull(&m, &chain, chain.pending)
            for j in range(chain.pending):
                row = i + 1 - chain.pending + j
                directions(&m, chain.frames + j, p)
                summarise_one(p, chain.frames[j].origin, &summary[row, 0])
                whole = <int>floor(chain.frames[j].origin)
                part = chain.frames[j].origin - whole
                still[row] = 0
                for k in range(BINS):
                    direction[row, (whole + k) & (BINS - 1)] = (
                        (1 - part) * p[k] + part * p[(k - 1) & (BINS - 1)])
                    still[row] += chain.frames[j].forward[k]
            chain.pending, chain.started = 0, False
    free(chain.frames)
    if not room:
        raise MemoryError()
