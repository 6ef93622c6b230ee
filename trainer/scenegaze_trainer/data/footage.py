"""Reads videos for training. Long ones are sampled, by how much goes on, and no frame is stored."""

import heapq
import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace
from tqdm import tqdm

from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config
from scenegaze.formats import recording
from scenegaze.formats.answers import HeadLabel
from scenegaze.sources.identity import footage_id
from scenegaze.sources.opening import open_stored
from scenegaze.sources.stored import StoredSource
from scenegaze.view.shift import thumbnail
from scenegaze_trainer.data.dataset import TimedLabel, recording_files

_FRAMES, _FRAMES_BYTES, _FRAME_SIDE_PX = 400, 1e9, 1920  # the most that a finder is taught from
_GLIMPSES, _GLIMPSE_S = 4000, 0.39  # the most frames that are looked at, and their least spacing
_CHANGE_LEVELS, _IDLE = 12, 0.002  # what counts as a change, and an empty scene's activity
# Tracks come from all of the footage, or from its busier minutes: this many, or this share of them.
_STRETCH_S, _STRETCHES, _STRETCH_SHARE = 60.0, 30, 0.03
_TRACKED_S = 0.09  # between the frames that are tracked


def is_footage(path: Path) -> bool:
    if path.is_dir():
        return not recording_files(path) and any(p.is_file() for p in path.iterdir())
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK" or path.suffix.lower() == ".npz"
    return not (is_archive or path.suffix in (recording.SUFFIX, recording.FRAMES_SUFFIX))


class FrameReservoir:
    """A random sample of the frames that it is offered, which favours those that differ from the
    frame before. It starts again when their size changes. Unless it `keeps`, it only measures."""

    def __init__(self, seed: int, keeps: bool = True) -> None:
        self._keeps = keeps
        self._rng, self._count = np.random.default_rng(seed), 0
        self._kept: list[tuple[float, int, np.ndarray]] = []
        self._shape: tuple[int, ...] = ()

    def offer(self, frame: np.ndarray) -> float:
        """Returns the frame's activity: the share of it that has changed."""
        small = thumbnail(frame)
        if frame.shape != self._shape:
            self._kept, self._shape, self._last = [], frame.shape, small
        activity = float((cv2.absdiff(small, self._last) > _CHANGE_LEVELS).mean())
        self._last, self._count = small, self._count + 1
        zoom = min(1, _FRAME_SIDE_PX / max(frame.shape))
        priority = math.sqrt(activity + _IDLE**2) / self._rng.exponential()
        full = len(self._kept) >= min(_FRAMES, _FRAMES_BYTES / (frame.size * zoom**2))
        if self._keeps and (not full or priority > self._kept[0][0]):
            kept = cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            (heapq.heapreplace if full else heapq.heappush)(
                self._kept, (priority, self._count, kept)
            )
        return activity

    def frames(self) -> list[np.ndarray]:
        """In the order in which they were offered."""
        return [frame for _, _, frame in sorted(self._kept, key=lambda kept: kept[1])]

    def offer_recorded(self, path: Path) -> None:
        """The whole frames that a board has kept in this folder, or in those that `pull` made."""
        holds = path.is_dir() or path.suffix == recording.FRAMES_SUFFIX
        for file in recording_files(path, recording.FRAMES_SUFFIX) if holds else ():
            if header := recording.read_header(file):
                for _, item in recording.read_items(file, recording.WholeFrame):
                    try:
                        self.offer(recording.decode_jpeg(item.jpeg, header.view.size))
                    except ScenegazeError as error:
                        raise ScenegazeError(f"{file} is damaged ({error}); leave it out") from None


@dataclass(eq=False)
class Footage:
    """A video or a folder. `look_through` fills in `labels` and `activity`."""

    path: Path
    config: Config
    labels: list[TimedLabel] = field(default_factory=list)
    activity: dict[int, float] = field(default_factory=dict)  # by the number of each stretch

    def __post_init__(self) -> None:
        self.id = footage_id(self.path)
        with closing(self._open()) as source:
            self.duration_s = source.duration_s

    def _open(self) -> StoredSource:
        return open_stored(replace(self.config, source=str(self.path)))

    def look_through(
        self, reservoir: FrameReservoir, all_s: float, labels: Sequence[HeadLabel]
    ) -> None:
        """`all_s` is the length of all the footage that is being learned from."""
        by_frame: dict[int, list[HeadLabel]] = {}
        for label in labels:
            if label.may_be_in(self.id):
                by_frame.setdefault(label.frame, []).append(label)
        due_t, spacing_s = 0.0, max(_GLIMPSE_S, all_s / _GLIMPSES)
        with closing(self._open()) as source, self._progress("Looking through") as progress:
            for t, take in source.lazily():
                self.labels += [(t, label) for label in by_frame.pop(source.frame_number, ())]
                if t >= due_t:
                    stretch, due_t = int(t // _STRETCH_S), t + spacing_s
                    self.activity[stretch] = self.activity.get(stretch, 0) + reservoir.offer(take())
                    progress.update(round(t) - progress.n)
                if not by_frame:  # skipping could miscount damaged frames
                    source.skip_to(due_t)

    def to_track(self, all_s: float, seed: int) -> Iterator[tuple[float, np.ndarray]]:
        wanted = max(_STRETCHES, _STRETCH_SHARE * all_s / _STRETCH_S) * _STRETCH_S
        count = math.ceil(len(self.activity) * min(1, wanted / max(all_s, 1)))
        draws = np.random.default_rng(seed).exponential(size=len(self.activity))
        order = np.argsort(draws / (np.array(list(self.activity.values())) + _IDLE))
        chosen = {*np.array(list(self.activity))[order[:count]].tolist()}
        stretches = sorted(chosen | {int(t // _STRETCH_S) for t, _ in self.labels}, reverse=True)
        due_t = 0.0
        with closing(self._open()) as source, self._progress("Tracking") as progress:
            for t, take in source.lazily():
                while stretches and t >= (stretches[-1] + 1) * _STRETCH_S:
                    stretches.pop()
                if not stretches:
                    return
                source.skip_to(stretches[-1] * _STRETCH_S)
                if t >= max(due_t, stretches[-1] * _STRETCH_S):
                    due_t = t + _TRACKED_S
                    progress.update(round(t) - progress.n)
                    yield t, take()

    def _progress(self, doing: str) -> tqdm:
        title = f"{doing} {self.path.name}"
        return tqdm(
            desc=title, total=round(self.duration_s) or None, unit="s", leave=False, disable=None
        )
