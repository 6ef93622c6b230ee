"""`fine predict`: the fine model over a list of pictures, or over a video of one face."""

import csv
import logging
import math
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from scenegaze.base.csv_table import Table
from scenegaze.base.errors import ScenegazeError
from scenegaze.fine.density import ANGLES_DEG, Estimate
from scenegaze.fine.faces import CLEAR, Face, FaceFinder, align
from scenegaze.fine.image_list import Images
from scenegaze.fine.model import FineModel
from scenegaze.fine.names import fold_name
from scenegaze.fine.stills import find_portrait, views
from scenegaze.fine.temporal import Chain
from scenegaze.sources.source import Frame

log = logging.getLogger(__name__)

MAX_ROWS = 1_000_000
_MEMORY_S = 20.0  # the chain has long forgotten a frame this old, so it need hold no more
_SEARCH_S = 0.2  # between searches of a video that shows no face
_RECHECK_S = 1.0  # between searches for a larger face than the one that is followed

Row = tuple[list[object], Estimate | None]


def smoothed(
    frames: Iterable[tuple[float, Estimate | None]], lag_s: float
) -> Iterator[Estimate | None]:
    """Smooths one track's (t, estimate) pairs, in order. None stays where there was no face."""
    chain, seen, pulled_t = Chain(), deque[bool](), -math.inf

    def finished(until_t: float) -> list[Estimate | None]:
        return [estimate if seen.popleft() else None for estimate in chain.pull(until_t)]

    for t, measured in frames:
        if lag_s < _MEMORY_S:
            yield from finished(t - lag_s - 1e-6)
        elif t - pulled_t > 2 * _MEMORY_S:
            yield from finished(pulled_t := t - _MEMORY_S)
        chain.push(t, measured)
        seen.append(measured is not None)
    yield from finished(math.inf)


def _tracks(table: Table) -> list[list[tuple[float, int]]]:
    """Each track's times and rows, in order. A row that names no track stands alone."""
    if not {"track", "t"} <= table.columns.keys():
        if "track" in table.columns:
            log.warning(
                "%s has no column t, in seconds, so its tracks are not smoothed", table.path
            )
        return []
    tracks, times = defaultdict(list), table.numbers("t", may_be_empty=True).tolist()
    for row, (track, t) in enumerate(zip(table.columns["track"], times, strict=True)):
        if track and math.isnan(t):
            raise ScenegazeError(
                f"{table.path}, line {table.lines[row]}: t is empty; give the time in seconds"
            )
        if track:
            tracks[fold_name(track)].append((t, row))
    return [sorted(rows) for rows in tracks.values() if len(rows) > 1]


def _outdoes(found: Face, followed: Face) -> bool:
    return found.score >= CLEAR and found.box[3] > 1.3 * followed.box[3]


@dataclass(frozen=True)
class Predictor:
    finder: FaceFinder
    model: FineModel
    full: bool = False
    lag_s: float = math.inf

    def picture(self, image: np.ndarray) -> Estimate | None:
        """Of the largest face."""
        portrait = find_portrait(self.finder, image)
        if not portrait:
            return None
        faces = views(self.finder, portrait)
        return Estimate.pooled([self.model.estimate(face, self.full) for face in faces])

    def table(self, table: Table) -> Iterator[Row]:
        """Nothing is yielded until every picture has been read."""
        if len(table.lines) > MAX_ROWS:
            raise ScenegazeError(f"{table.path} has over {MAX_ROWS} rows; split it")
        tracks, images = _tracks(table), Images(table)
        estimates = [self.picture(images.read(row)) for row in range(len(table.lines))]
        for track in tracks:
            frames = [(t, estimates[row]) for t, row in track]
            for (_, row), estimate in zip(track, smoothed(frames, self.lag_s), strict=True):
                estimates[row] = estimate
        # "./" names the same file, and keeps a spreadsheet from taking the name for a formula.
        names = ("./" * (name[0] in "=+-@") + name for name in table.columns["image"])
        return (([name], estimate) for name, estimate in zip(names, estimates, strict=True))

    def video(self, video: Iterable[Frame]) -> Iterator[Row]:
        times = deque[float]()

        def frames() -> Iterator[tuple[float, Estimate | None]]:
            face: Face | None = None
            searched_t = clear_t = -math.inf
            for t, frame in video:
                followed = face and self.finder.follow(frame, face.box, not face.mirrored)
                lost, face = face and not followed, followed
                if lost or t - searched_t >= (_RECHECK_S if face else _SEARCH_S) - 1e-6:
                    found, searched_t = self.finder.find(frame), t
                    if found and (not face or _outdoes(found, face)):
                        face = found
                face = face if face and face.is_believed(t - clear_t) else None
                clear_t = t if face and face.score >= CLEAR else clear_t
                times.append(t)
                yield t, self.model.estimate(align(frame, face), self.full) if face else None

        for index, estimate in enumerate(smoothed(frames(), self.lag_s)):
            yield [index, times.popleft()], estimate


def _tenths(angle_deg: float | None) -> str:
    return "" if angle_deg is None else f"{round(angle_deg, 1) + 0:.1f}"  # + 0 turns -0.0 into 0.0


def write_csv(names: list[str], rows: Iterable[Row], with_density: bool) -> None:
    header = [*names, "yaw_deg", "confidence", "pitch_deg"]
    header += [f"p_{angle:.0f}" for angle in ANGLES_DEG] * with_density
    writer, count, faceless = csv.writer(sys.stdout, lineterminator="\n"), 0, 0
    writer.writerow(header)
    for cells, estimate in rows:
        if estimate:
            cells += [_tenths(estimate.yaw_deg), f"{estimate.confidence:.3f}"]
            cells.append(_tenths(estimate.pitch_deg))
            if with_density:
                cells += [f"{p:.3g}" for p in estimate.density.tolist()]
        writer.writerow(cells + [""] * (len(header) - len(cells)))
        count, faceless = count + 1, faceless + (not estimate)
    if faceless:
        log.warning("no face in %d of %d %ss, whose values are empty", faceless, count, names[0])
