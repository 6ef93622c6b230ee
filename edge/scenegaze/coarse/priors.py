"""How heads behave in any scene: the numbers that Benfold and Reid fit to their model data."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.geometry.angles import BIN_CENTRES_DEG, BIN_DEG, wrap_deg

Share = Annotated[float, msgspec.Meta(gt=0, lt=1)]
Spread = Annotated[float, msgspec.Meta(ge=1, le=180)]
Row = tuple[Share, Share, Share]


class Priors(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Left and right are taken to be alike.

    The steady state (figure 2) is gaze relative to the path: a narrow and a wide Gaussian, and an
    even floor for people who walk backwards and for false tracks, with `offset_weights`.
    Angular velocity (figure 5) is a Gaussian for still heads and a log-Gaussian for each way of
    turning. `acceleration` is A, between rotation states `acceleration_interval_s` apart.
    """

    credit: str
    offset_weights: Row
    offset_sd_deg: tuple[Spread, Spread]
    still_sd_deg_s: Annotated[float, msgspec.Meta(ge=0.1, le=30)]
    turn_median_deg_s: Annotated[float, msgspec.Meta(ge=5, le=300)]
    turn_log_sd: Annotated[float, msgspec.Meta(ge=0.05, le=2)]
    acceleration: tuple[Row, Row, Row]
    acceleration_interval_s: Annotated[float, msgspec.Meta(ge=0.01, le=1)]

    def __post_init__(self) -> None:
        require(
            np.allclose(np.sum([self.offset_weights, *self.acceleration], 1), 1, atol=1e-3),
            "'offset_weights' and each row of 'acceleration' must add up to 1",
        )

    @classmethod
    def load(cls, path: Path | None = None) -> "Priors":
        """The shipped priors, or those that `scenegaze priors` wrote to `path`."""
        source = path or files("scenegaze.coarse") / "priors.json"
        try:
            return msgspec.json.decode(source.read_text("utf-8-sig"), type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise ScenegazeError(f"{source}: {error}; write it with `scenegaze priors`") from None

    def steady_state(self, walk_deg: np.ndarray | float = 0.0) -> np.ndarray:
        """(..., 32) the chance of each yaw, for people who walk in these directions."""
        offset = wrap_deg(BIN_CENTRES_DEG - np.asarray(walk_deg)[..., None])
        sd = np.hypot(self.offset_sd_deg, BIN_DEG / np.sqrt(12))  # a bin averages over its width
        p = offset_components(offset, sd) @ np.array(self.offset_weights)
        return p / p.sum(-1, keepdims=True)


def offset_components(offset_deg: np.ndarray, sd_deg: np.ndarray) -> np.ndarray:
    """(..., 3) densities of the steady state's narrow, wide and even parts."""
    bells = np.exp(-0.5 * (offset_deg[..., None] / sd_deg) ** 2) / (sd_deg * np.sqrt(2 * np.pi))
    return np.concatenate([bells, np.full((*offset_deg.shape, 1), 1 / 360)], -1)
