"""Finds faces with YuNet, follows them from frame to frame, and aligns them."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from scenegaze.fine._cues import FACE_SIDE
from scenegaze.fine._yunet import CENTRAL, LARGEST, LIKELIEST, decode, planes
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
SEARCH_SIDES = (128, 320, 64, 640)  # for a portrait, a scene, a tight crop and a wide scene
_MIRROR = np.array([-1, 1])


class Face(NamedTuple):
    """The box and the landmarks are always places in the frame itself."""

    box: np.ndarray
    landmarks: np.ndarray  # (5, 2): the eyes, the nose and the corners of the mouth
    score: float
    features: np.ndarray  # the landmark cue's rows, once the face is followed
    mirrored: bool = False  # YuNet was shown its mirror image, in which it errs differently

    def is_believed(self, since_clear_s: float) -> bool:
        """In a video: a face that is not clear is believed only for a while after it was."""
        return self.score >= CLEAR or bool(
            since_clear_s <= np.interp(self.score, (DOUBTFUL, CLEAR), _TRUST_S)
        )


def middle(box: np.ndarray) -> tuple[float, float]:
    left, top, width, height = box.tolist()
    return left + width / 2, top + height / 2


def _detect(network: Network, blob: np.ndarray, prefer: int, *place: float) -> Face:
    """`place` is the left, top and pitch at which the square `blob` was cut from the frame."""
    outputs = network.outputs(blob)
    box, landmarks, score, features = decode(outputs, blob.shape[-1], prefer, SURE, *place)
    return Face(box, landmarks, score, NO_LANDMARKS if features is None else features)


class FaceFinder:
    def __init__(self, model_folder: Path) -> None:
        graph = YUNET.read(model_folder)
        fixed = {"batch": 1, "height": _FOLLOW_SIDE, "width": _FOLLOW_SIDE}
        self._searcher = Network(graph, YUNET.name, ["cpu"], 1)
        self._follower = Network(for_following(graph), YUNET.name, ["cpu"], 1, fixed)

    def search(
        self, frame: np.ndarray, x: float, y: float, span: float, side: int, prefer: int = CENTRAL
    ) -> Face:
        """A rough box, in a square of `span` pixels round x, y. That is scaled to `side`, a
        multiple of 32. If no face scores `SURE`, it is the likeliest place."""
        blob = planes(window(frame, x, y, span / side, side, 2 if prefer == CENTRAL else 3), False)
        return _detect(self._searcher, blob, prefer, x - span / 2, y - span / 2, span / side)

    def inspect(self, frame: np.ndarray, box: np.ndarray, mirrored: bool = False) -> Face:
        """The likeliest face within about a third of its height from `box`, with its features."""
        (x, y), pitch = middle(box), float(box[3]) / _FOLLOW_FACE_PX
        blob = planes(window(frame, x, y, pitch, _FOLLOW_SIDE, 2), mirrored)
        half = pitch * _FOLLOW_SIDE / 2
        if not mirrored:
            return _detect(self._follower, blob, LIKELIEST, x - half, y - half, pitch)
        face = _detect(self._follower, blob, LIKELIEST, -x - half, y - half, pitch)
        face.box[0] = -face.box[0] - face.box[2]
        return Face(face.box, face.landmarks * _MIRROR, face.score, face.features, True)

    def follow(self, frame: np.ndarray, box: np.ndarray, mirrored: bool = False) -> Face | None:
        """As `inspect`, but None if the face is lost, and with a second try if it moved far."""
        face = self.inspect(frame, box, mirrored)
        if face.score >= DOUBTFUL / 2 and max(map(abs, (face.box - box).tolist())) > _FAR * box[3]:
            face = self.inspect(frame, face.box, mirrored)
        return face if face.score >= DOUBTFUL else None

    def find(self, image: np.ndarray, sides: tuple[int, ...] = SEARCH_SIDES) -> Face | None:
        """The largest face in a whole picture, unless it is too small to judge. The picture is
        searched at each of the `sides` in turn, until a face is clear."""
        height, width = image.shape[:2]
        if min(height, width) < 2:  # nothing can be interpolated
            return None
        faces, rough = [], []
        for side in sides:
            if side > 2 * max(width, height, SEARCH_SIDES[0] / 2):
                continue
            found = self.search(image, width / 2, height / 2, max(width, height), side, LARGEST)
            rough.append(found)
            if found.score >= SURE:
                faces.append(self.follow(image, found.box) or found)  # then without its features
                if faces[-1].score >= CLEAR:
                    break
        face = max(faces or rough, key=lambda face: face.score, default=None)
        if face and not faces:  # a partly hidden face is only believed if a closer look agrees
            face = self.follow(image, face.box) if face.score >= DOUBTFUL / 2 else None
        return face if face and face.box[3] >= _LEAST_PX else None


def align(frame: np.ndarray, face: Face) -> Aligned:
    """Centred on the landmarks and scaled by the box's height. A box's width is left out: it says
    more about the detector than about the face. Roll is left in, for the model to learn, because
    the line of the eyes is lost in profile."""
    centre, height = face.landmarks.sum(0) / 5, float(face.box[3])
    x, y = centre.tolist()
    crop = window(frame, x, y, height / _ALIGNED_FACE_PX, FACE_SIDE, 2)
    landmarks = (face.landmarks - centre) / height
    if face.mirrored:
        crop, landmarks = cv2.flip(crop, 1), landmarks * _MIRROR
    return Aligned(crop, face.features, landmarks.ravel(), face.mirrored)
