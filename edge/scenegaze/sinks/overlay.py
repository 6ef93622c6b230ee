"""Draws records on their frames."""

import cv2
import numpy as np

from scenegaze.config.schema import Config
from scenegaze.geometry.angles import WALKING_MPS
from scenegaze.records import Frame, Person

Colour = tuple[int, int, int]  # BGR

_WALKING, _STANDING, _UNKNOWN = (60, 220, 255), (255, 200, 40), (200, 200, 200)
_LOOKING, _TARGET, _BLACK = (90, 255, 90), (255, 130, 255), (0, 0, 0)
_ZONE, _STAFF = (255, 255, 255), (80, 160, 255)
_SQUASH = 0.6  # cones lie level with the floor, so they are foreshortened
_SHIFT = 4  # fractional bits of drawing coordinates


def _fixed(points: np.ndarray) -> np.ndarray:
    return np.round(points * (1 << _SHIFT)).astype(np.int32)


def _ray(person: Person, yaw_deg: np.ndarray, reach: float) -> np.ndarray:
    """Points `reach` head heights from the head's centre. Toward the camera is down."""
    x, y, w, h = person.head
    yaw = np.radians(yaw_deg)
    direction = np.column_stack([np.sin(yaw), _SQUASH * np.cos(yaw)])
    return (x + w / 2, y + h / 2) + direction * reach * h


def cone(person: Person) -> np.ndarray:
    """(N, 2) pixels round the directions that hold the truth 80% of the time; none if unknown."""
    if person.yaw_deg is None or person.interval_deg is None:
        return np.empty((0, 2))
    arc = person.yaw_deg + np.linspace(-1, 1, 25) * person.interval_deg
    return np.concatenate([_ray(person, arc, 3.2), _ray(person, arc[::-1], 0.9)])


def _line(out: np.ndarray, ends: np.ndarray, colour: Colour, weight: int, tip: float = 0) -> None:
    """Edged in black, to show on any background."""
    a, b = _fixed(ends).tolist()
    for shade, width in (_BLACK, weight + 2), (colour, weight):
        if tip:
            cv2.arrowedLine(out, a, b, shade, width, cv2.LINE_AA, _SHIFT, tip)
        else:
            cv2.line(out, a, b, shade, width, cv2.LINE_AA, _SHIFT)


def _label(out: np.ndarray, text: str, x: float, y: float, colour: Colour, weight: int) -> None:
    """Centred under the point, and kept within the picture."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.45 * weight
    (w, h), below = cv2.getTextSize(text, font, scale, weight)
    left = max(min(round(x - w / 2), out.shape[1] - w - 2), 2)
    base = min(round(y) + h + 5 * weight, len(out) - below)
    plate = out[max(base - h - 2, 0) : base + below, left - 2 : left + w + 2]
    plate //= 3
    cv2.putText(out, text, (left, base), font, scale, colour, weight, cv2.LINE_AA)


def _draw_regions(out: np.ndarray, config: Config, weight: int) -> None:
    size = out.shape[1::-1]
    regions = [(mask.polygon, mask.name or "mask", _UNKNOWN) for mask in config.mask]
    regions += [(z.polygon, z.name, _STAFF if z.staff else _ZONE) for z in config.zone]
    for polygon, name, colour in regions:
        outline = np.multiply(polygon, size)
        cv2.polylines(out, [_fixed(outline)], True, colour, weight, cv2.LINE_AA, _SHIFT)
        _label(out, name, outline[:, 0].mean(), outline[:, 1].mean(), colour, weight)


def _draw_targets(
    out: np.ndarray, record: Frame, config: Config, looking: dict[int, str], weight: int
) -> None:
    """Those at the camera, which it cannot see, share the picture's top edge."""
    screens = [target for target in config.target if target.at_camera]
    for target in config.target:
        watchers = [p.box for p in record.people if looking.get(p.id) == target.name]
        colour = _LOOKING if watchers else _TARGET
        if target.ground:
            ends = np.multiply(target.ground, out.shape[1::-1])
            for x, y, w, h in watchers:
                _line(out, np.array([(x + w / 2, y + h), ends.mean(0)]), colour, 2 * weight)
        else:
            across = (screens.index(target) + np.array([0.1, 0.9])) / len(screens)
            ends = np.column_stack([across * out.shape[1], np.full(2, 3.0 * weight)])
        _line(out, ends, colour, 3 * weight)
        x, y = ends.mean(0)
        _label(out, target.name, x, y + 2 * weight, colour, weight)


def draw(frame: np.ndarray, record: Frame, config: Config, looking: dict[int, str]) -> np.ndarray:
    """An arrow for each direction, in its cone. Watchers and their targets are green."""
    cones, weight = frame.copy(), max(1, round(frame.shape[0] / 500))
    colours = [_colour(person, person.id in looking) for person in record.people]
    for person, colour in zip(record.people, colours, strict=True):
        if len(outline := cone(person)):
            cv2.fillPoly(cones, [_fixed(outline)], colour, cv2.LINE_AA, _SHIFT)
    out = cv2.addWeighted(frame, 0.65, cones, 0.35, 0)
    _draw_regions(out, config, weight)
    _draw_targets(out, record, config, looking, weight)
    has_screen = any(target.at_camera for target in config.target)
    for person, colour in zip(record.people, colours, strict=True):
        x, y, w, h = person.head
        cv2.rectangle(out, [round(v) for v in (x - 1, y - 1, w + 2, h + 2)], colour, weight)
        if person.yaw_deg is not None:
            arrow = np.concatenate(
                [_ray(person, np.array([person.yaw_deg]), r) for r in (0.9, 3.8)]
            )
            _line(out, arrow, colour, 2 * weight, 0.2)
        x, y, w, h = person.box
        distance = f": {person.distance_m:.1f} m" if has_screen and person.distance_m else ""
        _label(out, f"{person.id}{distance}", x + w / 2, y + h, colour, weight)
    return out


def _colour(person: Person, looking: bool) -> Colour:
    if looking:
        return _LOOKING
    if person.yaw_deg is None:
        return _UNKNOWN
    return _WALKING if (person.speed_mps or 0) > WALKING_MPS else _STANDING
