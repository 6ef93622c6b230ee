"""Labelled pictures to aligned examples: as they are, mirrored, and varied."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from scenegaze.fine.cues import NO_LANDMARKS, Aligned
from scenegaze.fine.faces import DOUBTFUL, Face, FaceFinder, align
from scenegaze_trainer.fine import augment
from scenegaze_trainer.fine.labels import read_labels

log = logging.getLogger(__name__)

FOLDS = 4
_REVERSED = -0.4  # a correlation between labels and landmarks below this is no accident
_EXAMPLES, _MOST_COPIES = 28_000, 14


@dataclass(frozen=True, eq=False)
class Examples:
    """Parallel arrays. `plain` marks a picture as it was given; `sign` is -1 for a mirrored one,
    whose yaw has been turned round too. `pitch_deg` is NaN where it is not known."""

    faces: list[Aligned]
    yaw_deg: np.ndarray
    pitch_deg: np.ndarray
    person: np.ndarray  # an index into `names`
    plain: np.ndarray
    sign: np.ndarray
    names: list[str]

    @property
    def fold(self) -> np.ndarray:
        """Nobody is in two folds."""
        return self.person % FOLDS

    def of(self, people: np.ndarray) -> "Examples":
        """Only these people, who are given in rising order."""
        rows = np.flatnonzero(np.isin(self.person, people))
        return Examples(
            [self.faces[row] for row in rows],
            self.yaw_deg[rows],
            self.pitch_deg[rows],
            np.searchsorted(people, self.person[rows]),
            self.plain[rows],
            self.sign[rows],
            [self.names[i] for i in people],
        )

    def splits(self) -> Iterator[np.ndarray]:
        """The rows that each fold holds out."""
        return (self.fold == fold for fold in np.unique(self.fold))


def _variations(
    image: np.ndarray, face: Face, copies: int, finder: FaceFinder, rng: np.random.Generator
) -> Iterator[tuple[Aligned, int]]:
    yield align(image, face), 1
    original = augment.portrait(image, face)
    size = original.box[2:]
    for copy in range(1, copies):
        # A few only differ in where the detector starts from. Large sets have two copies in all.
        is_plain = copy < copies // 4
        picture = original.picture if is_plain else augment.vary(original, rng)
        sign = -1 if copy % 2 else 1
        picture = np.ascontiguousarray(picture[:, ::sign])
        start = size * np.exp(rng.normal(0, 0.05))
        box = np.concatenate([(augment.SIDE - start) / 2 + rng.normal(0, 0.04, 2) * size, start])
        seen = finder.inspect(picture, box)
        if seen.score < DOUBTFUL:  # as when a wider search found it, and a closer look failed
            centred = (original.landmarks - augment.SIDE / 2) * (sign, 1) + box[:2] + start / 2
            seen = Face(box, centred, seen.score, NO_LANDMARKS)
        yield align(picture, seen), sign


def read_examples(path: Path, finder: FaceFinder, seed: int) -> Examples:
    labels = read_labels(path)
    count = len(labels.people)
    copies = int(np.clip(_EXAMPLES // count, 2, _MOST_COPIES))
    faces, facts, faceless = [], [], []
    for row in tqdm(range(count), "faces", unit="image", leave=False, disable=None):
        image = labels.images.read(row)
        if face := finder.find(image):
            rng = np.random.default_rng([seed, row])
            for copy, (aligned, sign) in enumerate(_variations(image, face, copies, finder, rng)):
                faces.append(aligned)
                facts.append((row, sign, copy))
        else:
            faceless.append(labels.lines[row])
    if faceless:
        lines = ", ".join(map(str, faceless[:5])) + ", ..." * (len(faceless) > 5)
        log.warning("no face in %d of %d images (line %s)", len(faceless), count, lines)
    rows, signs, copy_numbers = np.array(facts, int).reshape(-1, 3).T
    plain = copy_numbers == 0
    labels.require_enough(rows[plain])
    names = list(dict.fromkeys(labels.people[row] for row in rows[plain]))
    number = {name: i for i, name in enumerate(names)}
    person = np.array([number[labels.people[row]] for row in rows])
    yaw_deg, pitch_deg = labels.yaw_deg[rows] * signs, labels.pitch_deg[rows]
    examples = Examples(faces, yaw_deg, pitch_deg, person, plain, signs, names)
    _warn_of_reversed_labels(path, examples)
    return examples


def _warn_of_reversed_labels(path: Path, examples: Examples) -> None:
    """The nose lies to the side that a face looks to."""
    right, down = np.array([face.landmarks[4:6] for face in examples.faces])[examples.plain].T
    for name, labels_deg, nose, seen, meant in (
        ("yaw_deg", examples.yaw_deg, right, "to image-left", "image-right"),
        ("pitch_deg", examples.pitch_deg, -down, "down", "up"),
    ):
        known = ~np.isnan(own := labels_deg[examples.plain])
        if known.any() and np.corrcoef(nose[known], own[known])[0, 1] < _REVERSED:
            log.warning(
                "faces with a larger %s in %s look %s, but +90 means %s; change the labels' sign, "
                "or this model's will be reversed too",
                *(name, path, seen, meant),
            )
