"""Labelled pictures to aligned examples: as they are, mirrored, and varied."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from scenegaze.base.csv_table import read_table
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.fine.cues import NO_LANDMARKS, Aligned
from scenegaze.fine.faces import DOUBTFUL, Face, FaceFinder, align
from scenegaze.fine.image_list import Images
from scenegaze_trainer.fine import augment

log = logging.getLogger(__name__)

MAX_IMAGES, FEWEST_FACES = 50_000, 20
FOLDS = 4
_EXAMPLES, _MOST_COPIES = 28_000, 14
_MAX_YAW_DEG = 100  # a little past profile still counts as profile


@dataclass(frozen=True, eq=False)
class Examples:
    """Parallel arrays. `plain` marks a picture as it was given; `sign` is -1 for a mirrored one,
    whose yaw has been turned round too."""

    faces: list[Aligned]
    yaw_deg: np.ndarray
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
        faces, person = (
            [self.faces[row] for row in rows],
            np.searchsorted(people, self.person[rows]),
        )
        names = [self.names[i] for i in people]
        return Examples(faces, self.yaw_deg[rows], person, self.plain[rows], self.sign[rows], names)

    def splits(self) -> Iterator[np.ndarray]:
        """The rows that each fold holds out."""
        return (self.fold == fold for fold in np.unique(self.fold))


def _variations(
    image: np.ndarray, face: Face, copies: int, finder: FaceFinder, rng: np.random.Generator
) -> Iterator[tuple[Aligned, int]]:
    yield align(image, face), 1
    original = augment.portrait(image, face.box)
    zoom = augment.FACE_PX / face.box[3]
    size = face.box[2:] * zoom
    landmarks = (face.landmarks - face.box[:2] - face.box[2:] / 2) * zoom + augment.SIDE / 2
    for copy in range(1, copies):
        # A few only differ in where the detector starts from. Large sets have two copies in all.
        is_plain = copy < copies // 4
        picture = original[..., :3] if is_plain else augment.vary(original, rng)
        sign = -1 if copy % 2 else 1
        picture = np.ascontiguousarray(picture[:, ::sign])
        start = size * np.exp(rng.normal(0, 0.05))
        box = np.concatenate([(augment.SIDE - start) / 2 + rng.normal(0, 0.04, 2) * size, start])
        seen = finder.follow(picture, box)
        if seen.score < DOUBTFUL:  # as when a wider search found it, and a closer look failed
            centred = (landmarks - augment.SIDE / 2) * (sign, 1) + box[:2] + start / 2
            seen = Face(box, centred, seen.score, NO_LANDMARKS)
        yield align(picture, seen), sign


def read_examples(labels: Path, finder: FaceFinder, seed: int) -> Examples:
    table = read_table(labels, ("image", "person", "yaw_deg"))
    yaw_deg, people = table.numbers("yaw_deg"), table.columns["person"]
    require(len(people) <= MAX_IMAGES, f"{labels} has over {MAX_IMAGES} rows; keep a sample")
    for line, yaw, person in zip(table.lines, yaw_deg, people, strict=True):
        if abs(yaw) > _MAX_YAW_DEG or not person:
            fault = f"yaw_deg is {yaw:g}, but must be from -90 to 90"
            raise ScenegazeError(f"{labels}, line {line}: {fault if person else 'name the person'}")
    people = [" ".join(person.casefold().split()) for person in people]
    images = Images(table)
    _require_enough(labels, people, yaw_deg)
    require(
        np.abs(yaw_deg).max() > np.pi, f"{labels} seems to hold radians; give yaw_deg in degrees"
    )
    copies = int(np.clip(_EXAMPLES // len(people), 2, _MOST_COPIES))
    faces, facts, faceless = [], [], []
    for row in tqdm(range(len(people)), "faces", unit="image", leave=False, disable=None):
        image = images.read(row)
        if face := finder.find(image):
            rng = np.random.default_rng([seed, row])
            for copy, (aligned, sign) in enumerate(_variations(image, face, copies, finder, rng)):
                faces.append(aligned)
                facts.append((row, sign, copy))
        else:
            faceless.append(table.lines[row])
    if faceless:
        lines = ", ".join(map(str, faceless[:5])) + ", ..." * (len(faceless) > 5)
        log.warning("no face in %d of %d images (line %s)", len(faceless), len(people), lines)
    rows, signs, copy_numbers = np.array(facts, int).reshape(-1, 3).T
    kept = rows[copy_numbers == 0]
    _require_enough(labels, [people[row] for row in kept], yaw_deg[kept])
    names = list(dict.fromkeys(people[row] for row in kept))
    number = {name: i for i, name in enumerate(names)}
    who = np.array([number[people[row]] for row in rows])
    yaw_deg = (yaw_deg[rows] * signs).clip(-90, 90)
    nose_x = np.array([face.landmarks[4] for face in faces])
    if nose_x @ yaw_deg < -0.5 * np.linalg.norm(nose_x) * np.linalg.norm(yaw_deg):
        log.warning(
            "faces with a positive yaw_deg in %s look to image-left, but +90 means image-right; "
            "change the labels' sign, or this model will swap left and right",
            labels,
        )
    return Examples(faces, yaw_deg, who, copy_numbers == 0, signs, names)


def _require_enough(labels: Path, people: list[str], yaw_deg: np.ndarray) -> None:
    require(
        len(people) >= FEWEST_FACES and len(set(people)) >= 2,
        f"{labels} gives {len(people)} faces of {len(set(people))} people; training needs at least "
        f"{FEWEST_FACES} faces, and 2 people so that it can be tested on one it has not seen",
    )
    require(np.ptp(yaw_deg) > 0, f"every face in {labels} has the same yaw_deg; add other poses")
