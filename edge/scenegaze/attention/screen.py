"""A target at the camera: a screen that faces the way the lens does."""

import math

from scenegaze.config.shapes import Target
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.records import Person

_ASPECT = 9 / 16  # a screen is taken to be at least this tall for its width
_HEAD_SHARE = 0.5  # of a turn up or down; the eyes do the rest
_PITCH_MARGIN_DEG = 25.0
# A head that is bent further is over a phone, whatever the screen's size. On Pointing'04, 19 in 20
# of the heads that are bent by 60° are read as further than this.
_STEEPEST_DEG = 30.0
_FADE_DEG = 10.0  # the score falls to nothing over this much pitch, centred on the limit
_SURE = 0.8  # this share of the posterior is a clear look, so that it is announced without delay
_HEAD_OVER_FACE = 1.7  # a head that is this many of the least faces tall has a face to show


def would_show_face(result: FrameResult, person: Person) -> bool:
    """Whether they are so near that their face would be followed, were it turned this way."""
    return person.head[3] >= _HEAD_OVER_FACE * result.least_face_px


class Screen:
    """`ends_m` are on the floor, from under the camera, with the picture's left end first."""

    def __init__(self, target: Target) -> None:
        assert target.width_m
        self.name, half_width_m = target.name, target.width_m / 2
        right_m, up_m = target.offset_m or (0, -_ASPECT * half_width_m)
        # A viewer's right is the picture's left.
        self.ends_m = (-right_m - half_width_m, 0.0), (-right_m + half_width_m, 0.0)
        half_height_m = max(_ASPECT * half_width_m, abs(up_m))
        self._edges_m = up_m - half_height_m, up_m + half_height_m

    def score(self, result: FrameResult, person: Person, yaw_score: float) -> float:
        """From how well their yaw fits. A near person must show a face that is level enough."""
        pitch_deg = result.face_pitch_deg.get(person.id)
        if pitch_deg is None:
            return yaw_score if result.judged and not would_show_face(result, person) else 0.0
        bottom_deg, top_deg = (
            _HEAD_SHARE * math.degrees(math.atan2(edge_m, person.distance_m or 0))
            for edge_m in self._edges_m
        )
        lowest_deg = max(bottom_deg - _PITCH_MARGIN_DEG, -_STEEPEST_DEG)
        spare_deg = min(pitch_deg - lowest_deg, top_deg + _PITCH_MARGIN_DEG - pitch_deg)
        level = min(max(0.5 + spare_deg / _FADE_DEG, 0), 1)
        return min(yaw_score / _SURE, 1) * level
