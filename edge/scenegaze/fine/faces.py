"""Finds faces with YuNet, follows them from frame to frame, and aligns them."""

from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from scenegaze.detect.runtime import Network
from scenegaze.fine._cues import FACE_SIDE
from scenegaze.fine.cues import NO_LANDMARKS, Aligned
from scenegaze.models import YUNET
from scenegaze.window import window

SURE, DOUBTFUL = 0.6, 0.35  # scores: to start on a face, and to stay on one
_FOLLOW_SIDE, _FOLLOW_FACE_PX = 64, 38
_FAR = 0.2  # of a face's height, from where it was looked for
_ALIGNED_FACE_PX = 41
_IMAGE_SIDES = (128, 320, 64, 640)  # a portrait, a scene, a tight crop, a wide scene
_STRIDES = (8, 16, 32)
# Protobuf merges what is appended, so this makes one more output (field 12) of the graph (field
# 7) from the tensor "283": the features at stride 8 from which landmarks are regressed.
_FEATURES_OUTPUT = b"\x3a\x07\x62\x05\x0a\x03283"
_AROUND = np.linspace(-0.36, 0.36, 4, dtype=np.float32)  # where they are read, in face heights
_PLACES = np.array([(x, y, 0) for y in _AROUND for x in _AROUND], np.float32) * 2

Preference = Literal["likeliest", "largest", "central"]


class Face(NamedTuple):
    box: np.ndarray
    landmarks: np.ndarray  # (5, 2): the eyes, the nose and the corners of the mouth
    score: float
    features: np.ndarray = NO_LANDMARKS  # YuNet's round the landmarks, once the face is followed


@cache
def _anchors(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Each output row's cell, as x and y, and its stride."""
    cells = [(x, y, s) for s in _STRIDES for y in range(side // s) for x in range(side // s)]
    table = np.array(cells, np.float32)
    return table[:, :2].copy(), table[:, 2:].copy()


def _best_face(outputs: list[np.ndarray], side: int, prefer: Preference) -> Face:
    """The mean of the anchors that agree on one face, which is steadier than the best alone."""
    kind, thing, box, points = (np.concatenate(outputs[i : i + 3], 1)[0] for i in (0, 3, 6, 9))
    cell, stride = _anchors(side)
    squared = (kind * thing)[:, 0]
    centre, size = (box[:, :2] + cell) * stride, np.exp(box[:, 2:]) * stride
    merit = size[:, 1] if prefer == "largest" else side - np.abs(centre - side / 2).sum(1) / 2
    best = (squared + merit * (squared > SURE**2) if prefer != "likeliest" else squared).argmax()
    apart = np.abs(centre - centre[best])
    agreeing = (squared + 1e-9) * (apart[:, 0] + apart[:, 1] <= size[best, 1] / 3)
    top = agreeing.max()
    weight = np.square(np.square(agreeing / top))
    weight /= weight.sum()
    size, strided = weight @ size, weight * stride[:, 0]
    return Face(
        np.concatenate([weight @ centre - size / 2, size]),
        (strided @ points).reshape(5, 2) + strided @ cell,
        float(top) ** 0.5,
    )


def _features_round(face: Face, features: np.ndarray) -> np.ndarray:
    """The landmark cue's rows, read off a (channels, cells, cells) map with bilinear weights."""
    cells = features.shape[-1]
    at = (face.landmarks.sum(0)[:, None] / 5 + face.box[3] * _AROUND) / _STRIDES[0] - 0.25
    at = np.minimum(np.maximum(at, 0), cells - 1)
    across, down = np.maximum(1 - np.abs(at[..., None] - np.arange(cells, dtype=np.float32)), 0)
    weights = (down[:, None, :, None] * across[:, None]).reshape(len(_PLACES), -1)
    return np.concatenate([weights @ features.reshape(len(features), -1).T, _PLACES], 1)


class FaceFinder:
    def __init__(self, model_folder: Path) -> None:
        graph = YUNET.read(model_folder)
        fixed = {"batch": 1, "height": _FOLLOW_SIDE, "width": _FOLLOW_SIDE}
        self._searcher = Network(graph, YUNET.name, ["cpu"], 1)
        self._follower = Network(graph + _FEATURES_OUTPUT, YUNET.name, ["cpu"], 1, fixed)

    def _search(
        self, frame: np.ndarray, x: float, y: float, span: float, side: int, prefer: Preference
    ) -> Face:
        """The preferred sure face, or else the likeliest, in a square of `span` pixels round x, y.
        The square is scaled to `side`, a multiple of 32."""
        pitch = span / side
        blob = window(frame, x, y, pitch, side).transpose(2, 0, 1)[None]
        face = _best_face(self._searcher.outputs(blob), side, prefer)
        return _in_frame(face, x - span / 2, y - span / 2, pitch)

    def follow(self, frame: np.ndarray, box: np.ndarray) -> Face:
        """The face that is now within about a third of its height from `box`."""
        left, top, width, height = box.tolist()
        x, y, pitch = left + width / 2, top + height / 2, height / _FOLLOW_FACE_PX
        blob = window(frame, x, y, pitch, _FOLLOW_SIDE, 2).transpose(2, 0, 1)[None]
        outputs = self._follower.outputs(blob)
        face = _best_face(outputs, _FOLLOW_SIDE, "likeliest")
        face = face._replace(features=_features_round(face, outputs[-1][0]))
        reach = pitch * _FOLLOW_SIDE / 2
        return _in_frame(face, x - reach, y - reach, pitch)

    def keep_up(self, frame: np.ndarray, box: np.ndarray) -> Face | None:
        """As `follow`, but None if the face is lost, and with a second look if it moved far."""
        face = self.follow(frame, box)
        if face.score >= DOUBTFUL / 2 and np.abs(face.box - box).max() > _FAR * box[3]:
            face = self.follow(frame, face.box)
        return face if face.score >= DOUBTFUL else None

    def find_near(
        self, frame: np.ndarray, centre: np.ndarray, span: float, side: int
    ) -> Face | None:
        """A face in the middle of a square of `span` pixels, on which two looks agree."""
        found = self._search(frame, centre[0], centre[1], span, side, "central")
        off = np.abs(found.box[:2] + found.box[2:] / 2 - centre).max()
        face = (
            self.keep_up(frame, found.box) if found.score >= DOUBTFUL and off < span / 3 else None
        )
        return face if face and face.score >= SURE else None

    def find(self, image: np.ndarray) -> Face | None:
        """The largest face in a whole picture."""
        height, width = image.shape[:2]
        tried = []
        for side in _IMAGE_SIDES:
            if side > 2 * max(width, height, _IMAGE_SIDES[0] / 2):
                continue
            found = self._search(image, width / 2, height / 2, max(width, height), side, "largest")
            if found.score >= SURE:
                return self.keep_up(image, found.box) or found  # then without its landmark cue
            tried.append(found)
        # A partly hidden face is only believed if a closer look agrees.
        doubtful = max(tried, key=lambda face: face.score)
        return self.keep_up(image, doubtful.box) if doubtful.score >= DOUBTFUL / 2 else None


def _in_frame(face: Face, left: float, top: float, pitch: float) -> Face:
    corner = np.array([left, top, 0, 0])
    return face._replace(
        box=face.box * pitch + corner, landmarks=face.landmarks * pitch + corner[:2]
    )


def align(frame: np.ndarray, face: Face) -> Aligned:
    """Centred on the landmarks and scaled by the box's height. A box's width is left out: it says
    more about the detector than about the face. Roll is left in, for the model to learn, because
    the line of the eyes is lost in profile."""
    centre, height = face.landmarks.sum(0) / 5, float(face.box[3])
    x, y = centre.tolist()
    crop = window(frame, x, y, height / _ALIGNED_FACE_PX, FACE_SIDE, 2)
    return Aligned(crop, face.features, ((face.landmarks - centre) / height).ravel())
