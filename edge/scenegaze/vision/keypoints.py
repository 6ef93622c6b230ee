"""A head's yaw from a model of body keypoints, such as MoveNet. It needs no training."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.vision import KeypointsConfig
from scenegaze.geometry.angles import BIN_CENTRES_DEG, wrapped_normal
from scenegaze.vision.crop import window
from scenegaze.vision.downloads import MOVENET

# The model is shown a square of this many head heights, whose middle is one below the head's.
SPAN_HEADS, _DROP_HEADS = 4.5, 1.0
_NOSE, _LEFT_EAR, _RIGHT_EAR, _FACE_POINTS = 0, 3, 4, 5  # in COCO's order
_NOSE_REACH = 0.7  # of the nose from between the ears, in distances between them
# Answers are grouped by their score, and by whether they face the camera or away: unsure of a head,
# MoveNet guesses that it faces the camera. For each group, these are the deviation of its errors
# and the share that say nothing. They were fitted to the other teachers on a shopping centre.
SCORE_STEPS = np.array([0.25, 0.35, 0.45, 0.55])
RELIABILITIES = np.array(
    [
        *([40, 1.0], [35, 0.75], [30, 0.5], [24, 0.25], [18, 0.06]),
        *([40, 0.6], [35, 0.3], [28, 0.2], [20, 0.1], [16, 0.04]),
    ]
)


class Reading(NamedTuple):
    yaw_deg: float
    group: int  # a row of RELIABILITIES

    def log_like(self) -> np.ndarray:
        return np.log(wrapped_normal(BIN_CENTRES_DEG - self.yaw_deg, *RELIABILITIES[self.group]))


class KeypointModel:
    """Use each from one thread."""

    def __init__(self, config: KeypointsConfig, model_folder: Path) -> None:
        from ai_edge_litert.interpreter import Interpreter  # slow to load

        model = Path(config.model).read_bytes() if config.model else MOVENET.read(model_folder)
        try:
            self._interpreter = Interpreter(model_content=model, num_threads=1)
            self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise ScenegazeError(f"{config.model} is not a LiteRT model: {error}") from None
        self._input = self._interpreter.get_input_details()[0]
        self._output = self._interpreter.get_output_details()[0]
        shape = self._input["shape"].tolist()
        require(
            shape[:1] + shape[3:] == [1, 3]
            and 64 <= shape[1] == shape[2] <= 256
            and self._output["shape"].tolist() == [1, 1, 17, 3],
            f"{config.model} must take a square picture of up to 256 pixels a side and give 17 "
            "keypoints, as MoveNet's single-pose models do",
        )
        self._side: int = shape[1]

    def read(
        self, picture: np.ndarray, x: float, y: float, head_px: float, mirrored: bool = False
    ) -> Reading:
        """Of the head that is centred on x, y and `head_px` tall. Shown it `mirrored`, the model
        makes other mistakes."""
        pitch = SPAN_HEADS * head_px / self._side
        square = window(picture, x, y + _DROP_HEADS * head_px, pitch, self._side)
        rgb = square[None, :, :: -1 if mirrored else 1, ::-1].astype(self._input["dtype"])
        self._interpreter.set_tensor(self._input["index"], rgb)
        self._interpreter.invoke()
        points = np.nan_to_num(
            self._interpreter.get_tensor(self._output["index"]), posinf=0, neginf=0
        )
        _, across, score = points[0, 0].T.tolist()
        ears = across[_LEFT_EAR] - across[_RIGHT_EAR]
        nose = across[_NOSE] - (across[_LEFT_EAR] + across[_RIGHT_EAR]) / 2
        step = int(np.searchsorted(SCORE_STEPS, sum(score[:_FACE_POINTS]) / _FACE_POINTS))
        yaw_deg = math.degrees(math.atan2(-nose if mirrored else nose, _NOSE_REACH * ears))
        return Reading(yaw_deg, step + (len(SCORE_STEPS) + 1) * (ears < 0))
