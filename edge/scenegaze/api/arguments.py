"""Checks what a program gives `Gaze.update`, and puts it in the pipeline's terms."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from scenegaze.base.errors import ScenegazeError, require, require_array
from scenegaze.base.limits import require_size
from scenegaze.pipeline.tracking_stage import GivenPeople
from scenegaze.vision.detector import MAX_PEOPLE

_MOST_SECONDS = 1e10  # Unix time in seconds is below it, and in milliseconds far above
_LARGEST_ID = 2**53 - 1  # velocities are fitted with ids held as floats


def checked_frame(frame: object) -> np.ndarray:
    if not isinstance(frame, np.ndarray):
        kind = "None, as at the end of a video" if frame is None else f"a {type(frame).__name__}"
        raise ScenegazeError(f"'frame' is {kind}; give a BGR picture as a NumPy array")
    require_array("frame", frame, np.uint8, (None, None, 3))
    require_size("'frame'", (frame.shape[1], frame.shape[0]))
    return np.ascontiguousarray(frame)


def checked_time(t: object) -> float:
    if not isinstance(t, Real) or isinstance(t, bool):
        raise ScenegazeError(f"'t' is of type {type(t).__name__}; give a number of seconds")
    if not math.fabs(t) <= _MOST_SECONDS:
        raise ScenegazeError(f"'t' is {t}; give seconds, within {_MOST_SECONDS:g} of 0")
    return float(t)


def _numbers(name: str, values: ArrayLike | None) -> np.ndarray:
    try:
        array = np.asarray([] if values is None else values)
    except (ValueError, TypeError) as error:
        raise ScenegazeError(f"'{name}' must be an array of numbers: {error}") from None
    if array.size and array.dtype.kind not in "iuf":
        raise ScenegazeError(f"'{name}' holds {array.dtype}, but must hold numbers")
    return array.astype(float)


def _require_each(good: np.ndarray, name: str, rows: np.ndarray, problem: str) -> None:
    if not good.all():
        row = int(good.argmin())
        raise ScenegazeError(f"row {row} of '{name}', {rows[row].tolist()}, {problem}")


def checked_people(
    xyxy: ArrayLike | None, ids: ArrayLike | None, size: tuple[int, int]
) -> GivenPeople:
    """Boxes are cut to the frame, whose width and height are `size`."""
    corners, numbers = _numbers("xyxy", xyxy), _numbers("ids", ids)
    require(xyxy is not None, "'ids' needs 'xyxy', the people's boxes")
    if not corners.size and not numbers.size:  # an empty list has no shape
        return GivenPeople(np.empty(0, np.int64), np.empty((0, 4)))
    require(ids is not None, "'xyxy' needs 'ids' from your tracker; or leave out both")
    require_array("xyxy", corners, np.floating, (None, 4))
    require_array("ids", numbers, np.floating, (len(corners),))
    require(len(numbers) <= MAX_PEOPLE, f"a frame may hold {MAX_PEOPLE} people at most")
    whole = (numbers % 1 == 0) & (np.abs(numbers) <= _LARGEST_ID)
    _require_each(whole, "ids", numbers, "is not a whole number below 2**53")
    require(
        len(set(numbers.tolist())) == len(numbers),
        "'ids' names someone twice in one frame; leave out those whom your tracker gave no id",
    )
    _require_each(
        (corners[:, 2:] > corners[:, :2] + 1).all(1),
        *("xyxy", corners, "is no box; give left, top, right and bottom, in pixels"),
    )
    inside = corners.clip(0, size * 2)
    inside[:, 2:] -= inside[:, :2]
    _require_each(
        inside[:, 2:].min(1) > 0,
        *("xyxy", corners, "lies outside the {}x{} frame; scale or drop it".format(*size)),
    )
    inside[:, 2:] = np.maximum(inside[:, 2:], 1)  # of someone who has all but left
    inside[:, :2] = np.minimum(inside[:, :2], size - inside[:, 2:])
    return GivenPeople(numbers.astype(np.int64), inside)
