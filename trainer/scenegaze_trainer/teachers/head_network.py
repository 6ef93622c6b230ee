"""Teaches the head network what the teachers agree on."""

import numpy as np
import torch

from scenegaze.coarse.head_network import HARMONICS
from scenegaze.geometry.angles import BINS
from scenegaze.vision.convnet import ConvNet
from scenegaze.vision.crop import CROP_SIDE, HEAD_SHARE, PATCH_SHAPE, cut
from scenegaze.vision.heads import head_boxes
from scenegaze_trainer.teachers.pupil import DEVICE, Conv, Pupil

# About 2.5 million multiplications. The last layer sees the whole crop.
PLAN = Conv(24, stride=2), Conv(48, stride=2), Conv(48), Conv(64, stride=2), Conv(len(HARMONICS), 4)
_BATCH, _RATE, _CARRY_ON_RATE, _DECAY = 64, 6e-3, 1e-3, 0.1
_SHIFT_PX, _ZOOM, _TINT = 1.6, 0.08, 0.06  # deviations of the jitter
_COVERED_SHARE, _COVER_PX = 0.5, 14  # crops that get a square of another, and its side


def _jittered(patches: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Crops, of which the first half are mirrored."""
    height, width, _ = PATCH_SHAPE
    centre = width / 2 + np.outer(rows, (0, height)) + rng.normal(0, _SHIFT_PX, (len(rows), 2))
    head_px = CROP_SIDE * HEAD_SHARE * rng.lognormal(0, _ZOOM, len(rows))
    crops = cut(patches.reshape(-1, width, 3), head_boxes(centre, head_px))
    crops[: len(rows) // 2] = crops[: len(rows) // 2, :, ::-1]
    corners = rng.integers(-_COVER_PX // 2, CROP_SIDE, (int(_COVERED_SHARE * len(rows)), 2))
    for k, (y, x) in zip(rng.permutation(len(rows)), corners.tolist(), strict=False):
        square = np.s_[max(y, 0) : y + _COVER_PX, max(x, 0) : x + _COVER_PX]
        crops[k][square] = crops[k - 1][square]
    return crops * rng.lognormal(0, _TINT, (len(rows), 1, 1, 3)).astype(np.float32)


def teach(
    patches: np.ndarray,
    targets: np.ndarray,
    weight: np.ndarray,
    steps: int,
    seed: int,
    start: ConvNet | None,
) -> ConvNet:
    """`targets` are each patch's distribution of yaw, and `weight` how often it is drawn."""
    rng, pupil = np.random.default_rng([seed, bool(start)]), Pupil(PLAN, True, seed, start)
    batches = iter(rng.choice(len(weight), (steps, _BATCH), p=weight / weight.sum()))
    harmonics = torch.from_numpy(HARMONICS).to(DEVICE)

    def loss() -> torch.Tensor:
        rows = next(batches)
        wanted = targets[rows]
        wanted[: _BATCH // 2] = wanted[: _BATCH // 2, -np.arange(BINS)]
        logits = pupil(_jittered(patches, rows, rng))[:, :, 0, 0] @ harmonics
        return torch.nn.functional.cross_entropy(logits, torch.from_numpy(wanted).to(DEVICE))

    pupil.fit(loss, steps, _CARRY_ON_RATE if start else _RATE, _DECAY, "Teaching the head network")
    return pupil.export()
