"""Teaches a finder's network, on small parts of labelled frames."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.nn import functional

from scenegaze.geometry.boxes import centres, corners
from scenegaze.vision.convnet import ConvNet
from scenegaze.vision.finder import CELL_PX, MAPS, NUMBERS, QUARTERS, encode_people
from scenegaze_trainer.finder.labels import SURE, People, empty_scene
from scenegaze_trainer.teachers.pupil import DEVICE, Conv, Pupil

# About 500 multiplications for each pixel. The coarse layers see a whole person.
PLAN = (
    *(Conv(16, 4, stride=4), Conv(32, stride=2), Conv(48, stride=2), Conv(48)),
    *(Conv(48, dilation=2), Conv(32, 1, merge=1), Conv(32), Conv(MAPS, 1)),
)
_PART = (128, 160)  # width and height
_SIDES = np.array(_PART)
_PASTED_SHARE = 0.5  # of the parts, which get the people of another
_CHANGE = 18  # levels from the empty scene, at which a pixel is a person's
_OFFSET = 8  # the deviation of the levels that are added to a part
_BATCH, _RATE, _DECAY = 8, 1e-2, 0.05
_CARRY_ON_RATE, _EMPTY_LOGIT = 1e-3, -4
_QUARTER_PX = CELL_PX // 2
_SPOT, _LEAST_SPOT_PX = 0.22, 2.4  # the deviation of a head's mark, in head heights and pixels
_EMPTY_SHARE = 0.3  # of the parts, which are taken anywhere; the others are taken round a person
_ZOOM, _GAIN, _TINT = 0.13, 0.2, 0.05  # deviations of the logarithms
_HEAD_WEIGHT, _BOX_WEIGHT = 3.0, 0.04


def _with_mask(frame: np.ndarray, people: People, empty: np.ndarray) -> np.ndarray:
    """A fourth channel marks what differs from the empty scene inside people's boxes."""
    inside = np.zeros(frame.shape[:2], np.uint8)
    for left, top, right, bottom in (
        corners(people.box[people.score >= SURE]).round().astype(int).tolist()
    ):
        inside[max(top - 2, 0) : bottom, max(left, 0) : right] = 255
    changed = cv2.threshold(cv2.absdiff(frame, empty).max(2), _CHANGE, 255, cv2.THRESH_BINARY)[1]
    mask = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((5, 5)))
    return np.dstack([frame, cv2.blur(cv2.bitwise_and(mask, inside), (3, 3))])


class _Part(NamedTuple):
    picture: np.ndarray  # with the mask
    centre: np.ndarray  # of each head
    height: np.ndarray
    numbers: np.ndarray
    score: np.ndarray


class _Parts:
    """Draws changed parts of the frames, with what the network should say of them."""

    def __init__(self, frames: list[np.ndarray], labels: list[People], seed: int) -> None:
        empty = empty_scene(frames)
        self._frames = [_with_mask(*pair, empty) for pair in zip(frames, labels, strict=True)]
        self._people = [
            (centres(p.head), p.head[:, 3], encode_people(p.head, p.box), p.score) for p in labels
        ]
        self._sure = [
            (k, xy) for k, (xys, *_, score) in enumerate(self._people) for xy in xys[score >= SURE]
        ]
        self._rng, self._size = np.random.default_rng(seed), np.array(frames[0].shape[1::-1])
        self._x, self._y = ((np.arange(side // _QUARTER_PX) + 0.5) * _QUARTER_PX for side in _PART)

    def draw(self) -> tuple[np.ndarray, ...]:
        """The picture; each quarter's mark and weight; each cell's numbers and their weight."""
        rng = self._rng
        part = self._part(anywhere=rng.random() < _EMPTY_SHARE)
        if rng.random() < _PASTED_SHARE:
            part = _pasted(self._part(anywhere=False), part)
        colours = np.zeros((3, 5))
        colours[:, :3] = np.diag(rng.lognormal(0, _TINT, 3) * rng.lognormal(0, _GAIN))
        colours[:, 4] = rng.normal(0, _OFFSET)
        return cv2.transform(part.picture, colours), *self._wanted(*part[1:])

    def _part(self, anywhere: bool) -> _Part:
        rng, size = self._rng, self._size
        number, middle = self._sure[rng.integers(len(self._sure))]
        middle = middle + rng.uniform((-0.45, -0.2), 0.45) * _SIDES
        if anywhere:
            number, middle = int(rng.integers(len(self._frames))), rng.random(2) * size
        zoom, side = math.exp(rng.normal(0, _ZOOM)), 1 if rng.random() < 0.5 else -1
        half, scale = np.minimum(_SIDES / (2 * zoom), size / 2), np.array([side * zoom, zoom])
        shift = _SIDES / 2 - middle.clip(half, size - half) * scale
        x, y = shift + (scale - 1) / 2
        move = np.array([[scale[0], 0, x], [0, zoom, y]])
        picture = cv2.warpAffine(self._frames[number], move, _PART, borderMode=cv2.BORDER_REPLICATE)
        centre, height, numbers, score = self._people[number]
        centre = centre * scale + shift
        near = (np.abs(centre - _SIDES / 2) < _SIDES / 2 + height[:, None]).all(1)
        numbers = numbers[near] * (1, side, 1, 1, 1) + (math.log(zoom), 0, 0, 0, 0)
        return _Part(picture, centre[near], height[near] * zoom, numbers, score[near])

    def _wanted(
        self, centre: np.ndarray, height: np.ndarray, numbers: np.ndarray, score: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        # A last, empty mark serves the places that nobody is near.
        centre, numbers = np.vstack([centre, [-1e3, 0]]), np.vstack([numbers, [0] * NUMBERS])
        spot, score = np.append(np.maximum(_SPOT * height, _LEAST_SPOT_PX), 1), np.append(score, 0)
        across, down = (
            np.exp(-0.5 * ((at - centre[:, k, None]) / spot[:, None]) ** 2).astype(np.float32)
            for k, at in enumerate((self._x, self._y))
        )
        marks = down[:, :, None] * across[:, None]
        mark = (marks * (score >= SURE)[:, None, None]).max(0)
        # Someone doubtful is not background either.
        weight = np.where((marks.max(0) > 0.1) & (mark < 0.1), 0, 1 + _HEAD_WEIGHT * mark)
        cells = marks.reshape(len(marks), len(self._y) // 2, 2, -1, 2)
        cells = np.maximum(
            np.maximum(cells[:, :, 0, :, 0], cells[:, :, 0, :, 1]),
            np.maximum(cells[:, :, 1, :, 0], cells[:, :, 1, :, 1]),
        )
        nearest = cells.argmax(0)
        return (
            mark,
            weight,
            numbers[nearest].astype(np.float32),
            (cells.max(0) ** 2 * score[nearest]).astype(np.float32),
        )


def _pasted(front: _Part, back: _Part) -> _Part:
    """People from elsewhere before this background, so that the two are not learned together."""
    mask = front.picture[..., 3] * np.float32(1 / 255)
    picture = cv2.blendLinear(front.picture, back.picture, mask, 1 - mask)

    def covered(part: _Part) -> np.ndarray:
        x, y = part.centre.clip(0, _SIDES - 1).astype(int).T
        return mask[y, x] > 0.5

    # Where a mask has missed a head, or half hides one, that head is in doubt.
    scores = np.where(covered(front), front.score, 0), np.where(covered(back), 0, back.score)
    centre, height, numbers = map(np.concatenate, zip(front[1:4], back[1:4], strict=True))
    return _Part(picture, centre, height, numbers, np.concatenate(scores))


def teach(
    frames: list[np.ndarray],
    labels: list[People],
    steps: int,
    seed: int,
    start: ConvNet | None = None,
) -> ConvNet:
    """`frames` are at the finder's size and brightness."""
    pupil, parts = Pupil(PLAN, False, seed, start), _Parts(frames, labels, seed)
    if not start:
        with torch.no_grad():
            pupil.get_parameter(f"convs.{len(PLAN) - 1}.bias")[:QUARTERS] = _EMPTY_LOGIT

    def loss() -> torch.Tensor:
        pictures, *wanted = map(np.array, zip(*(parts.draw() for _ in range(_BATCH)), strict=True))
        mark, weight, numbers, say = (torch.from_numpy(part).to(DEVICE) for part in wanted)
        maps = pupil(pictures)
        logits = functional.pixel_shuffle(maps[:, :QUARTERS], 2)[:, 0]
        given = maps[:, QUARTERS : QUARTERS + NUMBERS].permute(0, 2, 3, 1)
        miss = functional.smooth_l1_loss(given, numbers, reduction="none", beta=0.1).sum(3)
        marking = functional.binary_cross_entropy_with_logits(logits, mark, weight)
        return marking + _BOX_WEIGHT * (miss * say).sum() / (say.sum() + 1)

    pupil.fit(loss, steps, _CARRY_ON_RATE if start else _RATE, _DECAY, "Teaching the finder")
    return pupil.export()
