"""Reads and checks the CSV file that `fine train` learns from."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenegaze.base.csv_table import Table, read_table
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.fine.image_list import Images
from scenegaze.fine.names import fold_name

log = logging.getLogger(__name__)

MAX_IMAGES, FEWEST_FACES = 50_000, 20
_MAX_DEG = 100  # a little past profile still counts as profile


@dataclass(frozen=True, eq=False)
class Labels:
    """One value for each row. `pitch_deg` is NaN where none is given."""

    path: Path
    lines: list[int]
    images: Images
    people: list[str]
    yaw_deg: np.ndarray
    pitch_deg: np.ndarray

    def require_enough(self, rows: np.ndarray) -> None:
        """These rows must be enough to learn the yaw from, and the pitch if any have one."""
        pitched = rows[~np.isnan(self.pitch_deg[rows])]
        for name, angles_deg, known in (
            ("yaw_deg", self.yaw_deg, rows),
            *[("pitch_deg", self.pitch_deg, pitched)] * bool(len(pitched)),
        ):
            people = len({self.people[row] for row in known})
            require(
                len(known) >= FEWEST_FACES and people >= 2,
                f"{self.path} gives {name} for {len(known)} faces of {people} people; training "
                f"needs at least {FEWEST_FACES} faces, and 2 people so that it can be tested on "
                "one it has not seen",
            )
            require(
                np.ptp(angles_deg[known]) > 0,
                f"every face in {self.path} has the same {name}; add other poses",
            )
            require(
                np.abs(angles_deg[known]).max() > np.pi,
                f"{self.path} seems to hold radians; give {name} in degrees",
            )


def _angles_deg(table: Table, name: str, may_be_empty: bool = False) -> np.ndarray:
    angles_deg = table.numbers(name, may_be_empty)
    for line, angle in zip(table.lines, angles_deg, strict=True):
        if abs(angle) > _MAX_DEG:
            raise ScenegazeError(
                f"{table.path}, line {line}: {name} is {angle:g}, but must be from -90 to 90"
            )
    return angles_deg.clip(-90, 90)


def _pitches_deg(table: Table) -> np.ndarray:
    unknown = np.full(len(table.lines), np.nan)
    if "pitch_deg" not in table.columns:
        return unknown
    pitch_deg = _angles_deg(table, "pitch_deg", may_be_empty=True)
    if len(np.unique(pitch_deg[~np.isnan(pitch_deg)])) == 1:
        log.warning("pitch_deg never changes in %s, so it is not learned", table.path)
        return unknown
    return pitch_deg


def read_labels(path: Path) -> Labels:
    table = read_table(path, ("image", "person", "yaw_deg"))
    require(len(table.lines) <= MAX_IMAGES, f"{path} has over {MAX_IMAGES} rows; keep a sample")
    yaw_deg, pitch_deg = _angles_deg(table, "yaw_deg"), _pitches_deg(table)
    people = [fold_name(person) for person in table.columns["person"]]
    if "" in people:
        raise ScenegazeError(f"{path}, line {table.lines[people.index('')]}: name the person")
    labels = Labels(path, table.lines, Images(table), people, yaw_deg, pitch_deg)
    labels.require_enough(np.arange(len(people)))
    return labels
