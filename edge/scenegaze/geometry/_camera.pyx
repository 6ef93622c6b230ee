"""The camera model's arithmetic for each person. camera.py explains its terms.

A model is 14 numbers: the three axes, the distortion and the focal length in pixels, the frame's
width and height, and the camera's height.
"""

from libc.math cimport M_PI, NAN, atan2, cos, hypot, isnan, sin
from libc.stdint cimport uint8_t

STATURE_M = 1.70
FAR_M = 300.0

cdef double stature_m = STATURE_M, far_m = FAR_M
cdef double BREADTH_M = 0.55  # of a box round a person, averaged over all sides
cdef double TOE_M = 0.15  # a box's lower edge is the nearer foot, this far in front of the body
cdef double POSITION_WEIGHT = 0.15  # against size as a cue to distance: it trusts a level floor
cdef double BREADTH_WEIGHT = 0.05
cdef double HALF_STEP_S = 0.1

cdef struct Model:
    double axes[3][3]
    double distortion, focal, width, height, height_m

cdef struct Sight:
    double bearing, top, foot, breadth


cdef inline void _ray(const Model* m, double x, double y, double* out) noexcept nogil:
    cdef int k
    x, y = x - m.width / 2, y - m.height / 2
    for k in range(3):
        out[k] = x * m.axes[0][k] + y * m.axes[1][k] + m.focal * (1 + m.distortion * (x * x + y * y)) * m.axes[2][k]


cdef Sight _sight(const Model* m, const double* box) noexcept nogil:
    """An upright person leans in the picture. Their head and feet are where the top and the bottom
    of the box meet the upright plane through its centre."""
    cdef double centre[3]
    cdef double side[3]
    cdef double end[3]
    cdef double slope[2]
    cdef double off_plane
    cdef int i, k
    _ray(m, box[0] + box[2] / 2, box[1] + box[3] / 2, centre)
    _ray(m, box[0] + box[2], box[1] + box[3] / 2, side)
    for k in range(3):
        side[k] -= centre[k]
    cdef double bearing = atan2(centre[0], centre[1]), east = sin(bearing), north = cos(bearing)
    cdef double across = side[0] * north - side[1] * east
    for i in range(2):
        _ray(m, box[0] + box[2] / 2, box[1] + i * box[3], end)
        off_plane = max(-1, min(1, (end[0] * north - end[1] * east) / max(across, 1e-9)))
        for k in range(3):
            end[k] -= off_plane * side[k]
        slope[i] = -end[2] / max(end[0] * east + end[1] * north, 1e-9)
    return Sight(bearing, slope[0], slope[1] / (1 + TOE_M * max(slope[1], 0) / m.height_m),
                 2 * across / hypot(centre[0], centre[1]))


cdef inline bint _feet_hidden(const Model* m, Sight s) noexcept nogil:
    return (s.foot - s.top) * m.height_m < 0.8 * stature_m * s.foot


cdef double _distance(const Model* m, Sight s, bint head_only) noexcept nogil:
    """Each cue is proportional to 1 / distance; least squares joins them, so a high camera goes by
    position in the picture and one at eye level by size."""
    cdef double middle = 2 * m.height_m - stature_m, rise = m.height_m - stature_m, nearness
    if head_only:
        nearness = ((rise * s.top + BREADTH_WEIGHT * BREADTH_M * s.breadth)
                    / (rise * rise + BREADTH_WEIGHT * BREADTH_M * BREADTH_M))
    else:
        nearness = ((stature_m * (s.foot - s.top) + POSITION_WEIGHT * middle * (s.foot + s.top))
                    / (stature_m * stature_m + POSITION_WEIGHT * middle * middle))
    return 1 / max(nearness, 1 / far_m)


def rays(const double[::1] model, const double[:] x, const double[:] y, double[:, ::1] out):
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        _ray(<const Model*>&model[0], x[i], y[i], &out[i, 0])


def sights(const double[::1] model, const double[:, ::1] box, double[:, ::1] out):
    """Rows of `out` are the fields of camera.py's Sight."""
    cdef const Model* m = <const Model*>&model[0]
    cdef Sight s
    cdef Py_ssize_t i
    with nogil:
        for i in range(box.shape[0]):
            s = _sight(m, &box[i, 0])
            out[0, i], out[1, i], out[2, i], out[3, i] = s.bearing, s.top, s.foot, s.breadth
            out[4, i], out[5, i] = _distance(m, s, False), _feet_hidden(m, s)


def ground(const double[::1] model, const double[:, ::1] box, const double[:, ::1] rate,
           const uint8_t[:, ::1] cut_off, double[:, ::1] out):
    """A row of `out` is a velocity, a bearing in degrees and a place. `cut_off` is whether a box
    reaches the frame's left, top, right and bottom."""
    cdef const Model* m = <const Model*>&model[0]
    cdef double step[4]
    cdef double moved[4]
    cdef double distance[2]
    cdef Sight s[2]
    cdef double middle, bearing
    cdef bint unknown, head_only, by_feet
    cdef Py_ssize_t i, j, k
    with nogil:
        for i in range(box.shape[0]):
            unknown = isnan(rate[i, 0])
            for k in range(4):
                step[k] = 0 if unknown else rate[i, k] * HALF_STEP_S
            # A side that the frame cuts stays put, so only the other shows how the person moves.
            step[0] += cut_off[i, 0] * step[2]
            step[2] *= not (cut_off[i, 0] or cut_off[i, 2])
            for j in range(2):
                for k in range(4):
                    moved[k] = box[i, k] + (2 * j - 1) * step[k]
                s[j] = _sight(m, moved)
            head_only = cut_off[i, 3] or _feet_hidden(m, s[0]) and _feet_hidden(m, s[1]) and not cut_off[i, 1]
            by_feet = cut_off[i, 1] and not cut_off[i, 3] and min(s[0].foot, s[1].foot) > m.height_m / far_m
            for j in range(2):
                distance[j] = m.height_m / s[j].foot if by_feet else _distance(m, s[j], head_only)
            middle, bearing = (distance[0] + distance[1]) / 2, (s[0].bearing + s[1].bearing) / 2
            out[i, 0] = NAN if unknown else (s[1].bearing - s[0].bearing) * middle / (2 * HALF_STEP_S)
            out[i, 1] = NAN if unknown else (distance[1] - distance[0]) / (2 * HALF_STEP_S)
            out[i, 2], out[i, 3], out[i, 4] = bearing * 180 / M_PI, middle * sin(bearing), middle * cos(bearing)
