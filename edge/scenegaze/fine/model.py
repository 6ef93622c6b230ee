"""The fine model: levels 1 and 2, from one aligned face to its pitch and a density over its
yaw."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType

from scenegaze.base.envelope import Format, seal, short_digest, unseal
from scenegaze.base.errors import require, require_array
from scenegaze.base.packing import pack
from scenegaze.coarse.chain import softmax
from scenegaze.fine import cliques
from scenegaze.fine._levels import STATISTICS
from scenegaze.fine.cliques import CLIQUE_VALUES, CLIQUES, JOINT, MEMBERS, NO_VOTE
from scenegaze.fine.cues import (
    COLUMNS,
    CUE_OF_KIND,
    CUES,
    FEWEST_ROWS,
    KINDS,
    POSES,
    POSES_DEG,
    VALUES,
    Aligned,
    Codebook,
    describe,
    forest_values,
)
from scenegaze.fine.density import Estimate, kernel_density
from scenegaze.fine.forests import Forests
from scenegaze.fine.regression import PITCH_KINDS, PitchModel, Regression, inputs

SHIPPED = Path(__file__).with_name("pointing04.fine")
MAX_EXAMPLES = 200_000


@dataclass(frozen=True)
class Origin:
    """What a model was learned from, and its mean error on people whom it had not seen."""

    images: int
    people: int
    held_out_deg: float
    credit: str = ""


@dataclass(frozen=True, eq=False)
class FineModel:
    """codebooks, cue_forests: level 1, one for each kind of descriptor.
    patch_weights: (2,) the lambdas of SIFT and colour SIFT.
    clique_forests: level 2's posteriors, one for each clique of several cues.
    votes: (examples, 5) uint8, each cue's likeliest pose and the true one, for level 2's counts.
    count_weight: of those counts in a potential, against 1 for its forest.
    weights: (2, 15) the betas of the default model, with 0 for what it drops, and of the full one.
    offsets: of the yaw from each pose. Without them, as in version 1, the estimates lean towards
        the poses.
    pitch: without it, the shipped model's serves.
    """

    codebooks: tuple[Codebook, ...]
    cue_forests: Forests
    patch_weights: np.ndarray
    clique_forests: Forests
    votes: np.ndarray
    count_weight: Annotated[float, msgspec.Meta(ge=0, le=100)]
    weights: np.ndarray
    origin: Origin
    # A field that is unset is not written, so a version 1 model keeps its id.
    offsets: Regression | UnsetType = UNSET
    pitch: PitchModel | UnsetType = UNSET

    def __post_init__(self) -> None:
        columns = [len(codebook.projection) for codebook in self.codebooks]
        require(columns == COLUMNS, "the codebooks do not match the descriptors")
        self.cue_forests.check(len(KINDS), VALUES)
        self.clique_forests.check(len(CLIQUES[JOINT]), CLIQUE_VALUES)
        require_array("votes", self.votes, np.uint8, (None, len(CUES) + 1))
        require(
            len(self.votes) <= MAX_EXAMPLES
            and (self.votes <= [*[NO_VOTE] * len(CUES), POSES - 1]).all(),
            "'votes' is out of range",
        )
        for name, shape in ("patch_weights", (2,)), ("weights", (2, len(CLIQUES))):
            weights = getattr(self, name)
            require_array(name, weights, np.float32, shape)
            require(((weights >= 0) & (weights <= 100)).all(), f"'{name}' is out of range")

    @property
    def id(self) -> str:
        return short_digest(pack(self))

    @property
    def version(self) -> int:
        """The oldest that holds all of it."""
        return 2 if self.offsets or self.pitch else 1

    def save(self, path: Path) -> None:
        seal(path, FINE_FORMAT.name, self.version, pack(self))

    @classmethod
    def shipped(cls) -> "FineModel":
        return unseal(SHIPPED, FINE_FORMAT)

    @cached_property
    def _counts(self) -> np.ndarray:
        return cliques.count_votes(self.votes)

    @cached_property
    def _kinds(self) -> list[list[int]]:
        """Those that the default model needs, and the full one."""
        return [np.flatnonzero((w @ MEMBERS)[CUE_OF_KIND]).tolist() for w in self.weights]

    @cached_property
    def _betas(self) -> dict[tuple[bool, bytes], tuple[np.ndarray, bool]]:
        """By `full` and the cues that were found: the betas, and whether a joint clique has one."""
        table = {}
        for full, *flags in product((False, True), repeat=1 + len(CUES)):
            found = np.array(flags)
            betas = cliques.clique_weights(self.weights[int(full)], cliques.whole_cliques(found))
            table[full, found.tobytes()] = betas, bool(betas[JOINT].any())
        return table

    def cues_used(self, full: bool = False) -> list[str]:
        return [CUES[cue] for cue in np.unique(CUE_OF_KIND[self._kinds[full]])]

    def cues(self, face: Aligned, full: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Level 1: each cue's (4, 13) log posteriors, and (4,) whether it has any."""
        return self._cues(describe(face, self._kinds[full]), face.landmarks, full)

    def _cues(
        self, rows: dict[int, np.ndarray], landmarks: np.ndarray, full: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        pooled = np.zeros((len(KINDS), STATISTICS), np.float32)
        found = np.zeros(len(KINDS), bool)
        for kind in self._kinds[full]:
            if len(rows[kind]) >= FEWEST_ROWS:
                self.codebooks[kind].pool(rows[kind], pooled[kind])
                found[kind] = True
        log_p = self.cue_forests.log_posteriors(forest_values(pooled, landmarks))
        log_p[1] = cliques.patch_cue(log_p[:2], found[:2], self.patch_weights)
        found[1] |= found[0]
        return log_p[1:], found[1:]

    def poses(self, face: Aligned, full: bool = False) -> np.ndarray:
        """Level 2: the (13,) posterior over the poses; flat if every cue failed."""
        return self._poses(*self.cues(face, full), full)

    def _poses(self, cues: np.ndarray, found: np.ndarray, full: bool) -> np.ndarray:
        betas, has_joint = self._betas[full, found.tobytes()]
        if not has_joint:  # a lone cue's counts only coarsen its posterior
            return softmax(betas[: len(CUES)] @ cues)
        joint = self.clique_forests.log_posteriors(cliques.clique_values(cues))
        counts = cliques.log_counts(self._counts, cues)
        return softmax(betas @ (np.concatenate([cues, joint]) + self.count_weight * counts))

    def estimate(self, face: Aligned, full: bool = False) -> Estimate:
        """Of the face as it really is, even if it was seen mirrored."""
        rows, features = describe(face, {*self._kinds[full], *PITCH_KINDS}), inputs(face)
        poses = self._poses(*self._cues(rows, face.landmarks, full), full)
        pitch_deg = (self.pitch or _shipped_pitch()).pitch_deg(rows, features, poses)
        centres_deg = POSES_DEG
        if self.offsets and features is not None:
            centres_deg = POSES_DEG + self.offsets.predict(features)
        density = kernel_density(poses, centres_deg)
        return Estimate.of(density[::-1].copy() if face.mirrored else density, pitch_deg)

    def density(self, face: Aligned, full: bool = False) -> np.ndarray:
        """(181,) the chance of each degree of yaw, from -90 to 90."""
        return self.estimate(face, full).density


@cache
def _shipped_pitch() -> PitchModel:
    pitch = FineModel.shipped().pitch
    assert pitch, "the shipped model was trained without pitch_deg"
    return pitch


FINE_FORMAT = Format("scenegaze-fine", 2, FineModel)
