"""What the slow models see in a sample of the heads: keypoints, and DINOv2's features."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
import transformers
from safetensors.torch import load as load_tensors
from tqdm import tqdm
from transformers import Dinov2Config, Dinov2Model

from scenegaze.config.schema import Config
from scenegaze.vision.crop import CROP_SIDE, HEAD_SHARE, PATCH_SHAPE
from scenegaze.vision.downloads import model_folder
from scenegaze.vision.keypoints import KeypointModel
from scenegaze_trainer.data.shards import Shard
from scenegaze_trainer.jobs.workers import Workers
from scenegaze_trainer.teachers.installed import DINOV2
from scenegaze_trainer.teachers.pupil import DEVICE

_JOB_HEADS, _BATCH = 192, 16
_SHOWN_ROWS, _TOKENS, _TOKEN_PX = np.s_[8:72], 7, 14  # a square of the patch, as 7x7 tokens
_HEAD_TOKENS, _LAYERS = np.s_[:, 1:5, 2:5], (9, 12)
_MEAN, _SD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # its input's
_LOADING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Observed:
    """A row for each head. `keypoint_group` is as in `keypoints.Reading`."""

    keypoint_deg: np.ndarray
    keypoint_group: np.ndarray
    features: np.ndarray


@lru_cache(1)
def _dino(folder: Path) -> Dinov2Model:
    transformers.logging.disable_progress_bar()
    settings = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    model = Dinov2Model.from_pretrained(
        None, config=settings, state_dict=load_tensors(DINOV2.read(folder))
    )
    return model.eval().to(DEVICE)


def _features(model: Dinov2Model, patches: np.ndarray) -> np.ndarray:
    size = (_TOKENS * _TOKEN_PX,) * 2
    shown = [cv2.resize(p[_SHOWN_ROWS], size, interpolation=cv2.INTER_CUBIC) for p in patches]
    pixels = (np.array(shown)[..., ::-1] / np.float32(255) - _MEAN) / _SD
    with torch.inference_mode():
        layers = model(
            torch.from_numpy(pixels).permute(0, 3, 1, 2).to(DEVICE), output_hidden_states=True
        ).hidden_states
        grids = (
            model.layernorm(layers[n])[:, 1:].unflatten(1, (_TOKENS, _TOKENS)) for n in _LAYERS
        )
        return torch.cat([grid[_HEAD_TOKENS].flatten(1) for grid in grids], 1).half().cpu().numpy()


def _observe(shard: Shard, rows: np.ndarray, config: Config) -> tuple[np.ndarray, np.ndarray]:
    folder, patches = model_folder(config.model_dir), shard.patches(shard.rows()[rows])
    with _LOADING:
        dino, keypoints = _dino(folder), KeypointModel(config.keypoints, folder)
    middle = PATCH_SHAPE[1] / 2
    readings = [keypoints.read(patch, middle, middle, CROP_SIDE * HEAD_SHARE) for patch in patches]
    batches = (patches[first : first + _BATCH] for first in range(0, len(patches), _BATCH))
    return np.array(readings), np.concatenate([_features(dino, batch) for batch in batches])


def observe(
    shards: list[Shard], shard: np.ndarray, row: np.ndarray, config: Config, workers: Workers
) -> Observed:
    """Of these rows of these shards, which are in order."""
    asked = Config(model_dir=config.model_dir, keypoints=config.keypoints)  # with no passwords
    jobs = [
        (shards[number], rows, asked)
        for number in np.unique(shard)
        for rows in np.array_split(row[shard == number], -(-(shard == number).sum() // _JOB_HEADS))
    ]
    done = tqdm(workers.map(_observe, jobs), "Asking the teachers", len(jobs), False, disable=None)
    readings, features = (np.concatenate(part) for part in zip(*done, strict=True))
    return Observed(readings[:, 0].copy(), readings[:, 1].astype(np.int64), features)
