"""The bundle: all that a board needs to know about one scene. The layout is in docs/formats.md."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from scenegaze.calibration import Calibration
from scenegaze.chain import ChainModel
from scenegaze.errors import ScenegazeError, require
from scenegaze.forest import Forest
from scenegaze.heads import Method
from scenegaze.packing import pack, unpack, write_atomically
from scenegaze.view import View

FORMAT = "scenegaze-bundle"
VERSION = 1
MAX_BYTES = 64 << 20


class _Label(msgspec.Struct):
    """The two keys that every version has."""

    format: str
    version: int


class _Envelope(_Label):
    sha256: bytes
    body: bytes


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


@dataclass(frozen=True, eq=False)
class Bundle:
    """A scene's model. Archives give it no method, view or calibration, and merging no view or
    calibration; without them it runs on any camera."""

    forest: Forest
    chain: ChainModel
    training: Training
    method: Method | None = None
    view: View | None = None
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        require(
            self.chain.change.shape[1] == len(self.forest.tests) + 1,
            "'change' does not match the number of trees",
        )

    @property
    def id(self) -> str:
        """The start of the digest: equal bundles have equal ids."""
        return hashlib.sha256(pack(self)).hexdigest()[:12]

    def save(self, path: str | os.PathLike[str]) -> None:
        body = pack(self)
        envelope = _Envelope(FORMAT, VERSION, hashlib.sha256(body).digest(), body)
        write_atomically(Path(path), pack(envelope))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Bundle":
        """Raises ScenegazeError, naming the file, if it is damaged, oversized or too new."""
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            require(size <= MAX_BYTES, f"{path} is over {MAX_BYTES >> 20} MB, so is not a bundle")
            data = file.read(size)
        try:
            label = unpack(data, _Label)
            require(label.format == FORMAT, "it is another kind of file")
            if label.version <= VERSION:
                envelope = unpack(data, _Envelope)
                require(label.version == VERSION, f"there is no version {label.version}")
                digest = hashlib.sha256(envelope.body).digest()
                require(digest == envelope.sha256, "its digest does not match")
                return unpack(envelope.body, cls)
        except ScenegazeError as error:
            raise ScenegazeError(
                f"{path} is damaged or not a bundle ({error}); copy or train it again"
            ) from None
        raise ScenegazeError(
            f"{path} is a version {label.version} bundle, newer than the version {VERSION} that "
            "this release reads; upgrade scenegaze"
        )
