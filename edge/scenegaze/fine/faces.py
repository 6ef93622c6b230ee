"""Finds faces with YuNet, follows them from frame to frame, and aligns them."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from scenegaze.fine._cues import FACE_SIDE
from scenegaze.fine._yunet import CENTRAL, LARGEST, LIKELIEST, decode
from scenegaze.fine.cues import NO_LANDMARKS, Aligned
from scenegaze.fine.onnx_trim import for_following
from scenegaze.vision.crop import window
from scenegaze.vision.downloads import YUNET
from scenegaze.vision.runtime import Network

# YuNet's scores. An open face gets about 0.9, a partly hidden one anything, and the back of a head
# up to 0.7.
CLEAR, SURE, DOUBTFUL = 0.75, 0.6, 0.35
_TRUST_S = 0.2, 2.0  # after a clear view: for a doubtful face, and for one that is nearly clear
_FOLLOW_SIDE, _FOLLOW_FACE_PX, _ALIGNED_FACE_PX = 64, 38, 41
_LEAST_PX = 16
_FAR = 0.2  # of a face's height, from where it was looked for
_IMAGE_SIDES = (128, 320, 64, 640)  # a portrait, a scene, a tight crop, a wide scene
# YuNet finds a face that leans or lies on its side, but draws upright landmarks on it. Only the
# score tells: once the face is set upright it passes the first of these, and rises by the second.
_UPRIGHT, _RISE = 0.87, 0.06
_ROLLS_DEG = (30, -30, 60, -60, 90, -90)


class Face(NamedTuple):
    box: np.ndarray
    landmarks: np.ndarray  # (5, 2): the eyes, the nose and the corners of the mouth
    score: float
    features: np.ndarray  # the landmark cue's rows, once the face is followed

    def is_believed(self, since_clear_s: float) -> bool:
        """In a video: a face that is not clear is believed only for a while after it was."""
        return self.score >= CLEAR or bool(
            since_clear_s <= np.interp(self.score, (DOUBTFUL, CLEAR), _TRUST_S)
        )


def middle(box: np.ndarray) -> tuple[float, float]:
    left, top, width, height = box.tolist()
    return left + width / 2, top + height / 2


class FaceFinder:
    def __init__(self, model_folder: Path) -> None:
        graph = YUNET.read(model_folder)
        fixed = {"batch": 1, "height": _FOLLOW_SIDE, "width": _FOLLOW_SIDE}
        self._searcher = Network(graph, YUNET.name, ["cpu"], 1)
        self._follower = Network(for_following(graph), YUNET.name, ["cpu"], 1, fixed)

    def _look(
        self, frame: np.ndarray, x: float, y: float, span: float, side: int, prefer: int
    ) -> Face:
        """In a square of `span` pixels round x, y, which is scaled to `side`, a multiple of 32."""
        network, samples = (self._follower, 2) if prefer == LIKELIEST else (self._searcher, 3)
        blob = window(frame, x, y, span / side, side, samples).transpose(2, 0, 1)[None]
        corner = x - span / 2, y - span / 2
        *found, features = decode(network.outputs(blob), side, prefer, SURE, *corner, span / side)
        return Face._make([*found, NO_LANDMARKS if features is None else features])

    def follow(self, frame: np.ndarray, box: np.ndarray) -> Face:
        """The face that is now within about a third of its height from `box`."""
        span = float(box[3]) * _FOLLOW_SIDE / _FOLLOW_FACE_PX
        return self._look(frame, *middle(box), span, _FOLLOW_SIDE, LIKELIEST)

    def keep_up(self, frame: np.ndarray, box: np.ndarray) -> Face | None:
        """As `follow`, but None if the face is lost, and with a second look if it moved far."""
        face = self.follow(frame, box)
        if face.score >= DOUBTFUL / 2 and max(map(abs, (face.box - box).tolist())) > _FAR * box[3]:
            face = self.follow(frame, face.box)
        return face if face.score >= DOUBTFUL else None

    def find_near(
        self, frame: np.ndarray, x: float, y: float, span: float, side: int
    ) -> Face | None:
        """The face nearest the middle of a square, after a closer look."""
        found = self._look(frame, x, y, span, side, CENTRAL)
        return self.keep_up(frame, found.box) if found.score >= SURE else None

    def find(self, image: np.ndarray) -> Face | None:
        """The largest face in a whole picture, unless it is too small to judge."""
        face = self._largest(image)
        return face if face and face.box[3] >= _LEAST_PX else None

    def upright(self, image: np.ndarray, face: Face) -> Aligned:
        """Aligned, after turning it if it leans further than the model has learned."""
        best = max(face.score + _RISE, _UPRIGHT), image, face
        if face.score < _UPRIGHT:
            side, pitch = 2 * _FOLLOW_SIDE, float(face.box[3]) / _ALIGNED_FACE_PX
            around, size = window(image, *middle(face.box), pitch, side), face.box[2:] / pitch
            for roll_deg in _ROLLS_DEG:
                turn = cv2.getRotationMatrix2D((side / 2, side / 2), roll_deg, 1)
                turned = cv2.warpAffine(around, turn, (side, side), borderMode=cv2.BORDER_REPLICATE)
                seen = self.keep_up(turned, np.concatenate([(side - size) / 2, size]))
                if seen and seen.score > best[0]:
                    best = seen.score, turned, seen
        return align(*best[1:])

    def _largest(self, image: np.ndarray) -> Face | None:
        height, width = image.shape[:2]
        tried = []
        for side in _IMAGE_SIDES:
            if side > 2 * max(width, height, _IMAGE_SIDES[0] / 2):
                continue
            found = self._look(image, width / 2, height / 2, max(width, height), side, LARGEST)
            if found.score >= SURE:
                return self.keep_up(image, found.box) or found  # then without its landmark cue
            tried.append(found)
        # A partly hidden face is only believed if a closer look agrees.
        doubtful = max(tried, key=lambda face: face.score)
        return self.keep_up(image, doubtful.box) if doubtful.score >= DOUBTFUL / 2 else None


def align(frame: np.ndarray, face: Face) -> Aligned:
    """Centred on the landmarks and scaled by the box's height. A box's width is left out: it says
    more about the detector than about the face. Roll is left in, for the model to learn, because
    the line of the eyes is lost in profile."""
    centre, height = face.landmarks.sum(0) / 5, float(face.box[3])
    x, y = centre.tolist()
    crop = window(frame, x, y, height / _ALIGNED_FACE_PX, FACE_SIDE, 2)
    return Aligned(crop, face.features, ((face.landmarks - centre) / height).ravel())
