"""Makes a frame's `Person` records from its arrays, rounded as they are sent."""

from libc.math cimport isnan, remainder, rint
from libc.stdint cimport int64_t

GUESS = 0.13  # a direction picked blindly has a confidence of 0.125

cdef double guess = GUESS
cdef double STIRRING_MPS = 0.3  # below this, the direction of travel is only the box's jitter


cdef inline double _rounded(double value, double steps) noexcept:
    return rint(value * steps) / steps + 0.0  # never -0.0


cdef tuple _box(const double[:, :] box, Py_ssize_t i, double width, double height):
    """The part that is inside the frame."""
    cdef double left = min(max(box[i, 0], 0), width), top = min(max(box[i, 1], 0), height)
    cdef double right = min(max(box[i, 0] + box[i, 2], 0), width)
    cdef double bottom = min(max(box[i, 1] + box[i, 3], 0), height)
    return _rounded(left, 10), _rounded(top, 10), _rounded(right - left, 10), _rounded(bottom - top, 10)


def describe(make, const int64_t[:] ids, list methods, const double[:, :] box, const double[:, :] head,
             const double[:, :] directions, const double[:] bearing_deg, const double[:] walk_deg,
             const double[:] speed_mps, const double[:] distance_m, double width, double height):
    """`directions` has rows of origin, yaw, confidence and interval. An unknown speed is NaN."""
    cdef list people = []
    cdef Py_ssize_t i
    for i in range(ids.shape[0]):
        person = make(ids[i], _box(box, i, width, height), _box(head, i, width, height))
        person.distance_m = _rounded(distance_m[i], 100)
        if not isnan(speed_mps[i]):
            person.speed_mps = _rounded(speed_mps[i], 100)
            if speed_mps[i] > STIRRING_MPS:
                person.walk_deg = _rounded(walk_deg[i], 10)
        if directions[2, i] > guess:
            person.method, person.yaw_deg = methods[i], _rounded(directions[1, i], 10)
            person.heading_deg = _rounded(remainder(directions[1, i] - bearing_deg[i], 360), 10)
            person.confidence = _rounded(directions[2, i], 1000)
            person.interval_deg = _rounded(directions[3, i], 10)
        people.append(person)
    return people
