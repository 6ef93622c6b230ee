"""The bundle: all that a board needs to know about one scene. The layout is in docs/formats.md."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

import msgspec

from scenegaze.base.envelope import MAX_BYTES as MAX_BYTES
from scenegaze.base.envelope import Format, seal, short_digest, unseal
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.packing import pack
from scenegaze.coarse.chain import ChainModel
from scenegaze.coarse.forest import Forest
from scenegaze.coarse.head_network import HeadNetwork
from scenegaze.fine.model import FINE_FORMAT, FineModel
from scenegaze.geometry.calibration import Calibration
from scenegaze.view.fingerprint import View
from scenegaze.vision.finder import Finder
from scenegaze.vision.heads import Method

FORMAT = "scenegaze-bundle"
VERSION = 3
_LATER_FIELDS = "fine", "finder", "head_network", "labels", "site"  # than version 1


Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Size = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


@dataclass(frozen=True)
class Site:
    """What a site is judged by: facts about the footage that was learned from."""

    fps: Size
    minutes: Size  # of footage with people in it
    head_px: Size | None  # the median height; archives do not tell
    cone_deg: Size  # the median `interval_deg` of held-out people, as if they stood
    coverage: Share  # of the eight directions, those that enough people showed


@dataclass(frozen=True)
class Training:
    """What a bundle was learned from, and how it did on walkers whom it had not seen: the mean
    angle from appearance alone to their walking direction, beside that of the best constant."""

    recipe: str
    seed: int
    tracks: int
    heads: int
    walking_heads: int
    rounds: Annotated[int, msgspec.Meta(ge=1, le=12)] = 1
    gain: Annotated[float, msgspec.Meta(ge=0.01, le=100)] = 1.0  # part of the forest's scale
    held_out_deg: float | None = None
    constant_deg: float | None = None
    labels: tuple[str, ...] = ()  # the keys of the users' answers that taught it
    site: Site | None = None


@dataclass(frozen=True, eq=False)
class Bundle:
    """A scene's model. Archives give it no method, view or calibration, and merging no view or
    calibration; without them it runs on any camera. Without `fine`, the shipped fine model
    serves."""

    forest: Forest
    chain: ChainModel
    training: Training
    method: Method | None = None
    view: View | None = None
    calibration: Calibration | None = None
    fine: FineModel | None = None
    finder: Finder | None = None
    head_network: HeadNetwork | None = None

    def __post_init__(self) -> None:
        require(
            self.chain.change.shape[1] == len(self.forest.tests) + 1,
            "'change' does not match the number of trees",
        )

    @property
    def version(self) -> int:
        """The oldest that holds all of it, so that a board on an older release can read it."""
        training = self.training
        newest = self.finder, self.head_network, training.labels, training.site
        if any(newest) or (self.fine and self.fine.version > 1):
            return VERSION
        return 2 if self.fine else 1

    def _body(self) -> bytes:
        return pack(_set_fields(self) | {"training": _set_fields(self.training)})

    @property
    def id(self) -> str:
        """The start of the digest: equal bundles have equal ids."""
        return short_digest(self._body())

    def save(self, path: str | os.PathLike[str]) -> None:
        seal(Path(path), FORMAT, self.version, self._body())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Bundle":
        """Raises ScenegazeError, naming the file, if it is damaged, oversized or too new."""
        if isinstance(model := load_model(Path(path)), Bundle):
            return model
        raise ScenegazeError(
            f"{path} holds only a fine model; put it into a scene's bundle with "
            f"`scenegaze fine attach {path} SCENE.gaze`"
        )


def _set_fields(value: Bundle | Training) -> dict[str, object]:
    """Without the later fields that are empty, so that an older bundle keeps its bytes and id."""
    items = ((field.name, getattr(value, field.name)) for field in fields(value))
    return {name: item for name, item in items if item or name not in _LATER_FIELDS}


def load_model(path: Path) -> Bundle | FineModel:
    """A scene's bundle, or a fine model on its own."""
    return unseal(path, Format(FORMAT, VERSION, Bundle), FINE_FORMAT)


def load_fine(path: Path) -> FineModel | None:
    """The fine model in either kind of file."""
    model = load_model(path)
    return model.fine if isinstance(model, Bundle) else model
