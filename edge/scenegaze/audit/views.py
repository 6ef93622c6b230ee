"""What the page is shown of each question. It holds none of the product's directions or looks,
and its pictures exist only in memory. Places are fractions of the picture that they are on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from scenegaze.audit.sample import ClipQuestion, FrameQuestion, HeadQuestion, Question, Sighting
from scenegaze.audit.watched import Watched
from scenegaze.config.schema import Config
from scenegaze.records import Box, Frame

View = dict[str, Any]

_CLOSE_UP_HEADS = 3.5  # a close-up's side, in head heights: shoulders help to read a small head
_HEAD_PX, _CLIP_HEAD_PX = 280, 160  # the sides of close-ups
_CLIP_PX, _FRAME_PX = 640, 1600  # the longest sides of whole pictures
_QUALITY = 85


def make_views(questions: Sequence[Question], watched: Watched, config: Config) -> dict[str, View]:
    """By question. The footage is read once, in order."""
    views = {
        question.id: _without_pictures(question, watched.size, config) for question in questions
    }
    records: dict[int, Frame] = {}
    needs: dict[int, list[tuple[Question, Sighting | None]]] = defaultdict(list)
    for question in questions:
        for record, sighting in _shown(question):
            records[record.frame] = record
            needs[record.frame].append((question, sighting))
    in_order = [records[number] for number in sorted(records)]
    for record, picture in zip(in_order, watched.pictures(in_order), strict=True):
        scene = b""  # shared by the clips that this frame is in
        for question, sighting in needs[record.frame]:
            view = views[question.id]
            if sighting is None:
                view["jpeg"] = _whole(picture, _FRAME_PX)
            elif isinstance(question, HeadQuestion):
                view["jpeg"] = _close_up(picture, sighting, watched.size, _HEAD_PX)
            else:
                scene = scene or _whole(picture, _CLIP_PX)
                view["frames"].append(
                    {
                        "t": record.t,
                        "jpeg": scene,
                        "close_up": _close_up(picture, sighting, watched.size, _CLIP_HEAD_PX),
                        "box": _fractions(sighting.person.box, watched.size),
                    }
                )
    return views


def _shown(question: Question) -> list[tuple[Frame, Sighting | None]]:
    if isinstance(question, FrameQuestion):
        return [(question.record, None)]
    sightings = question.sightings if isinstance(question, ClipQuestion) else [question.sighting]
    return [(sighting.record, sighting) for sighting in sightings]


def _without_pictures(question: Question, size: tuple[int, int], config: Config) -> View:
    if isinstance(question, HeadQuestion):
        return {"kind": "head"}
    if isinstance(question, ClipQuestion):
        return {
            "kind": "clip",
            "size": size,
            "target": question.target.name,
            "ground": question.target.ground,
            "min_look_s": config.attention.min_look_s,
            "frames": [],
        }
    return {
        "kind": "frame",
        "size": size,
        "heads": [_fractions(person.head, size) for person in question.record.people],
        "masks": [mask.polygon for mask in config.mask],
    }


def _fractions(box: Box, size: tuple[int, int]) -> list[float]:
    return (np.array(box) / (size * 2)).round(4).tolist()


def _jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()


def _whole(picture: np.ndarray, longest_px: int) -> bytes:
    zoom = min(1, longest_px / max(picture.shape[:2]))
    return _jpeg(cv2.resize(picture, None, None, zoom, zoom, cv2.INTER_AREA))


def _close_up(picture: np.ndarray, sighting: Sighting, size: tuple[int, int], side: int) -> bytes:
    """With the head in its middle."""
    scale = picture.shape[1] / size[0]
    zoom = side / (_CLOSE_UP_HEADS * max(sighting.person.head[3], 1) * scale)
    left, top = (side / 2 - zoom * scale * at for at in sighting.head_centre)
    matrix = np.array([[zoom, 0, left], [0, zoom, top]])
    return _jpeg(cv2.warpAffine(picture, matrix, (side, side), flags=cv2.INTER_CUBIC))
