"""EM over all the teachers. Each is evidence on the chain, with a reliability that is fitted.

Walking enters through the chain's steady state. Keypoints, near faces and users' labels each speak
of a few heads. A linear read-out of DINOv2's features learns from the posterior, and so spreads
what they say to every head; on each track it is one that has not seen that track.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve

from scenegaze.coarse.chain import ChainModel, neutral_chain, softmax
from scenegaze.coarse.priors import Priors
from scenegaze.geometry.angles import BIN_CENTRES_DEG, BINS, walk_deg, wrapped_normal
from scenegaze.vision.keypoints import RELIABILITIES
from scenegaze_trainer.chain import em
from scenegaze_trainer.chain.transitions import build_motion, quickened, spread_by
from scenegaze_trainer.data.shards import FOLDS
from scenegaze_trainer.teachers.observe import Observed
from scenegaze_trainer.teachers.sample import Sample

WAVE = np.exp(1j * np.radians(BIN_CENTRES_DEG))  # a distribution times this is its mean direction
_ROUNDS = 3
_EVIDENCE_S = 0.5, 0.5  # answers that are closer in time share one answer's weight
_RIDGE = 0.6  # for features of unit variance; chosen on a shopping centre
_CLEAR = 0.45  # the length of a mean direction from which a head teaches the read-out
_SHARPNESS = 7.0  # the von Mises concentration of a read-out of length 1
_GIVEN_WEIGHT = 4.0  # of a head that a user labelled
# A reliability is the deviation of a teacher's errors, and the share of answers that are chance.
_FACE, _GIVEN = np.array([[15, 0.1]]), np.array([[15, 0.02]])  # near faces, and users' labels
_READ_OUT_STEPS = np.array([0.3, 0.5, 0.7])  # of its answer's length
_READ_OUT = np.array([[60, 0.5], [45, 0.25], [35, 0.1], [27, 0.05]])
_CHOICES = np.array(
    [(sd, floor) for sd in (15, 20, 27, 35, 45, 60) for floor in (0.03, 0.1, 0.25, 0.5, 0.75, 1)]
)
_PRIOR_HEADS = 30  # what a teacher's usual reliability counts for
_SPREADS = 0.85, 1.0, 1.15, 1.3  # of walkers' gaze, against the priors'


@dataclass(frozen=True, eq=False)
class Teacher:
    """What it says of some of the sample's rows. `group` picks each answer's reliability."""

    rows: np.ndarray
    yaw_deg: np.ndarray
    group: np.ndarray
    usual: np.ndarray
    fitted: np.ndarray | None = None

    def log_like(self) -> np.ndarray:
        sd, floor = (self.usual if self.fitted is None else self.fitted)[self.group].T[..., None]
        return np.log(wrapped_normal(BIN_CENTRES_DEG - self.yaw_deg[:, None], sd, floor))

    def refitted(self, others: np.ndarray) -> "Teacher":
        """`others` is the posterior of its rows that the other teachers give."""
        shift = np.round(self.yaw_deg * BINS / 360).astype(int)
        offsets = np.take_along_axis(others, (shift[:, None] + np.arange(BINS)) % BINS, 1)
        kernels = wrapped_normal(BIN_CENTRES_DEG, *_CHOICES.T[..., None])
        fit = (
            _PRIOR_HEADS
            * wrapped_normal(BIN_CENTRES_DEG, *self.usual.T[..., None])
            @ np.log(kernels.T)
        )
        np.add.at(fit, self.group, np.log(offsets @ kernels.T))
        return replace(self, fitted=_CHOICES[fit.argmax(1)])


@dataclass(frozen=True, eq=False)
class Consensus:
    """posterior: (rows, 32) from every teacher, for the whole sample.
    targets: (asked, 32) what each head's own picture shows, which is what a network can learn.
    spread: how widely walkers look round, as a multiple of the priors.
    """

    posterior: np.ndarray
    targets: np.ndarray
    spread: float


def _spoken(yaw_deg: np.ndarray, usual: np.ndarray) -> Teacher:
    rows = np.flatnonzero(~np.isnan(yaw_deg))
    return Teacher(rows, yaw_deg[rows], np.zeros(len(rows), int), usual)


def from_directions(rows: np.ndarray, direction: np.ndarray) -> Teacher:
    """Of complex numbers, whose lengths tell how sure they are."""
    group = np.searchsorted(_READ_OUT_STEPS, np.abs(direction))
    return Teacher(rows, np.degrees(np.angle(direction)), group, _READ_OUT)


def _posterior(
    chain: ChainModel, rows: np.ndarray, teachers: list[Teacher], blind: bool = False
) -> np.ndarray:
    log_like = np.zeros((len(rows), BINS), np.float32)
    for teacher in teachers:
        log_like[teacher.rows] += teacher.log_like()
    return em.expect(chain, rows, log_like, blind=blind).direction


class _ReadOut:
    """Ridge regression from features to directions, in its dual form."""

    def __init__(self, features: np.ndarray) -> None:
        x = features.astype(np.float32)
        x -= x.mean(0)
        x /= (x.std(0) + 1e-6) * np.float32(np.sqrt(x.shape[1]))
        self._similarity = x @ x.T

    def predict(
        self, direction: np.ndarray, weight: np.ndarray, wanted: np.ndarray | slice
    ) -> np.ndarray:
        rows = np.flatnonzero(weight)
        root = np.sqrt(weight[rows, None]).astype(np.float32)
        system = self._similarity[np.ix_(rows, rows)] * root * root.T
        system[np.diag_indices(len(rows))] += _RIDGE
        unit = np.exp(1j * np.angle(direction[rows, None])).astype(np.complex64).view(np.float32)
        dual = np.zeros((len(weight), 2), np.float32)
        if len(rows):
            dual[rows] = root * solve(system, unit * root, assume_a="pos", overwrite_a=True)
        return self._similarity[wanted] @ dual @ [1, 1j]


def _fit_spread(rows: np.ndarray, blind: np.ndarray, priors: Priors) -> float:
    walkers = rows["weight"] > 0

    def fit(spread: float) -> float:
        habit = spread_by(priors, spread).steady_state(walk_deg(rows["velocity"][walkers]))
        return np.log((habit * blind[walkers]).sum(1)).sum() - abs(spread - 1)

    return max(_SPREADS, key=fit)


def agree(sample: Sample, observed: Observed, priors: Priors, more: list[Teacher]) -> Consensus:
    """`more` are further teachers, such as the network of a bundle that is being updated."""
    rows, asked = sample.rows, sample.asked
    exact = [_spoken(rows["face_deg"], _FACE), _spoken(rows["given_deg"], _GIVEN)]
    keypoints = Teacher(asked, observed.keypoint_deg, observed.keypoint_group, RELIABILITIES)
    teachers, spoken = [*exact, keypoints, *more], len(more) + 3
    read_out, fold = _ReadOut(observed.features), rows["track"][asked] % FOLDS
    chain, spread = neutral_chain(build_motion(quickened(priors)), 1, _EVIDENCE_S), 1.0
    for done in range(_ROUNDS + 1):
        for k, teacher in enumerate(teachers):
            others = _posterior(chain, rows, teachers[:k] + teachers[k + 1 :])
            teachers[k] = teacher.refitted(others[teacher.rows])
        if done == 2:  # by now the heads alone say enough to judge the paths by
            spread = _fit_spread(
                rows[asked], _posterior(chain, rows, teachers, True)[asked], priors
            )
            chain = replace(chain, motion=build_motion(quickened(spread_by(priors, spread))))
        posterior = _posterior(chain, rows, teachers)
        direction = posterior[asked] @ WAVE
        weight = np.abs(direction) ** 2 * (np.abs(direction) > _CLEAR)
        weight *= np.where(np.isnan(rows["given_deg"][asked]), 1, _GIVEN_WEIGHT)
        if done < _ROUNDS:
            unseen = np.zeros(len(asked), complex)
            for k in range(FOLDS):
                unseen[fold == k] = read_out.predict(direction, weight * (fold != k), fold == k)
            teachers[spoken:] = [from_directions(asked, unseen)]
    seen = read_out.predict(direction, weight, np.s_[:])
    log_targets = np.zeros((len(rows), BINS))
    log_targets[asked] = _SHARPNESS * (seen[:, None] * WAVE.conj()).real
    for teacher in teachers[: len(exact)]:
        log_targets[teacher.rows] += teacher.log_like()
    return Consensus(posterior, softmax(log_targets[asked]).astype(np.float32), spread)
