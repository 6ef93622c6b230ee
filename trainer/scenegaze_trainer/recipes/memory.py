"""What `--update` and `merge` need of a bundle's past, kept beside it on the workstation.

Jointly fitted leaves do not add up, so a capped sample of the examples is kept: tree codes with
their weak labels, and no pixels.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import ScenegazeError, require, require_array
from scenegaze.base.packing import pack, unpack
from scenegaze.formats.bundle import Bundle

VERSION = 1
MAX_EXAMPLES = 200_000
_MAX_BYTES = 64 << 20


@dataclass(frozen=True, eq=False)
class Examples:
    codes: np.ndarray  # (N, trees) uint8
    walk: np.ndarray  # (N,) uint8, in 256ths of a turn

    def __post_init__(self) -> None:
        require_array("codes", self.codes, np.uint8, (None, None))
        require_array("walk", self.walk, np.uint8, (len(self.codes),))

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.codes[rows], self.walk[rows])


@dataclass(frozen=True, eq=False)
class Memory:
    examples: Examples
    mass: float  # the weight of the footage that they stand for
    walkers_facing: list[int]  # as in Dataset
    sources: list[str]

    def __post_init__(self) -> None:
        require(0 < self.mass < 1e15 and len(self.examples.walk), "it is empty")
        require(len(self.walkers_facing) == 8, "'walkers_facing' must have 8 numbers")


class _Envelope(msgspec.Struct):
    version: int
    bundle: str = ""
    sha256: bytes = b""
    body: bytes = b""


def memory_path(bundle: Path) -> Path:
    return bundle.with_name(bundle.name + ".memory")


def pool(memories: Sequence[Memory]) -> tuple[Memory, np.ndarray]:
    """All the examples as one memory, and the chance with which each should be drawn."""
    chance = np.concatenate(
        [np.full(len(m.examples.walk), m.mass / len(m.examples.walk)) for m in memories]
    )
    if len(memories) == 1:
        return memories[0], chance / chance.sum()
    examples = Examples(
        np.concatenate([m.examples.codes for m in memories]),
        np.concatenate([m.examples.walk for m in memories]),
    )
    facing = np.sum([m.walkers_facing for m in memories], 0).tolist()
    sources = [source for m in memories for source in m.sources]
    return Memory(examples, float(chance.sum()), facing, sources), chance / chance.sum()


def capped(memory: Memory, chance: np.ndarray, rng: np.random.Generator) -> Memory:
    """Each example at most once, and each part of the past still in its true share."""
    keep = chance * min(MAX_EXAMPLES, 1 / chance.max())
    rows = np.flatnonzero(rng.random(len(keep)) < keep)[:MAX_EXAMPLES]
    return Memory(memory.examples.take(rows), memory.mass, memory.walkers_facing, memory.sources)


def save_with_memory(bundle: Bundle, memory: Memory | None, path: Path) -> None:
    """On a full disk, neither changes. The bundle goes into place first, as a memory must never
    claim data that its bundle has not learned."""
    if memory is None:
        bundle.save(path)
        memory_path(path).unlink(missing_ok=True)
        return
    body = pack(memory)
    envelope = pack(_Envelope(VERSION, _tests_id(bundle), hashlib.sha256(body).digest(), body))
    write_atomically(
        memory_path(path), envelope, private=True, before_rename=lambda _: bundle.save(path)
    )


def _tests_id(bundle: Bundle) -> str:
    return hashlib.sha256(pack(bundle.forest.tests)).hexdigest()


def load_memory(bundle: Bundle, bundle_path: Path) -> Memory:
    path = memory_path(bundle_path)
    require(
        bundle.forest.pooling == "logit",
        f"{bundle_path} was made with --recipe paper; only the default recipe's can be built on",
    )
    require(path.is_file(), f"{path} is missing; it is written beside the bundle, so copy both")
    try:
        require(path.stat().st_size <= _MAX_BYTES, "it is too large")
        envelope = unpack(path.read_bytes(), _Envelope)
        require(envelope.version == VERSION, "it is of a newer version; upgrade scenegaze")
        require(hashlib.sha256(envelope.body).digest() == envelope.sha256, "it is damaged")
        require(envelope.bundle == _tests_id(bundle), "it belongs to another bundle")
        memory = unpack(envelope.body, Memory)
        trees, depth, _ = bundle.forest.tests.shape
        codes = memory.examples.codes
        require(codes.shape[1] == trees and int(codes.max()) < 1 << depth <= 256, "it is damaged")
    except ScenegazeError as error:
        raise ScenegazeError(f"{path} cannot be used: {error}") from None
    return memory
