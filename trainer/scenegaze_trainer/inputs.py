"""Turns what `train` is given into a dataset, and learns a finder from any whole frames."""

import logging
import shutil
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from msgspec import structs

from scenegaze.base.errors import require
from scenegaze.config.schema import Config
from scenegaze.formats import recording
from scenegaze.formats.answers import read_head_labels
from scenegaze.formats.bundle import Bundle
from scenegaze.geometry.camera import LIMITS
from scenegaze.pipeline.collect import collect
from scenegaze.vision.detect.choice import open_detector
from scenegaze.vision.detector import PeopleSearch
from scenegaze.vision.downloads import model_folder
from scenegaze.vision.finder import Finder
from scenegaze_trainer.data import dataset
from scenegaze_trainer.data.dataset import Dataset
from scenegaze_trainer.data.footage import Footage, FrameReservoir, is_footage
from scenegaze_trainer.jobs.checkpoint import Checkpoints, checkpoints
from scenegaze_trainer.jobs.workers import Workers
from scenegaze_trainer.options import Options
from scenegaze_trainer.recipes.memory import Memory, load_memory
from scenegaze_trainer.teachers.installed import DINOV2, what_is_missing

log = logging.getLogger(__name__)


class Inputs:
    """parent: the bundle whose tests are shared. memory: its past, if it is being updated.
    taught: whether the teachers are used. missing: how to get them, if they are wanted."""

    def __init__(self, paths: Sequence[Path], options: Options) -> None:
        self._options, self._given = options, [path for path in paths if not is_footage(path)]
        self._stored = [path for path in self._given if path.suffix != recording.FRAMES_SUFFIX]
        parent_path = options.update or options.tests_from
        self.parent = Bundle.load(parent_path) if parent_path else None
        self.memory: Memory | None = None
        if self.parent:
            require(
                options.recipe == self.parent.training.recipe == "joint",
                f"--update and --tests-from need the default recipe, for {parent_path} as well",
            )
            self.memory = load_memory(self.parent, options.update) if options.update else None
        self._known = self.memory.sources if self.memory else []
        videos = (Footage(path, options.config) for path in paths if is_footage(path))
        self._videos = list({video.id: video for video in videos}.values())
        self._labels = read_head_labels(options.labels) if options.labels else []
        require(self._videos or not self._labels, "--labels needs the video that they were made on")
        wants_teachers = options.teachers and options.recipe == "joint"
        self.missing = what_is_missing(options.config) if wants_teachers else ""
        self.taught = wants_teachers and not self.missing
        if self.taught:  # a damaged file must not be found only after the finder is learned
            DINOV2.read(model_folder(options.config.model_dir))

    def source_names(self, folder: Path) -> list[str]:
        """How the names of all that will have been learned from begin."""
        recordings = filter(recording.is_recording, self._stored)
        archives = (path for path in self._stored if not recording.is_recording(path))
        return [
            *self._known,
            *(dataset.footage_name(video.id) for video in self._videos),
            *map(dataset.source_name, dataset.read_headers(recordings).values()),
            *(dataset.read_archive(path, folder / "heads")[2] for path in archives),
        ]

    def gather(self, folder: Path, workers: Workers) -> tuple[Dataset, Finder | None]:
        """The tracks to learn from, and the finder that is learned on the way."""
        options, updated = self._options, self.parent if self.memory else None
        videos = [video for video in self._videos if self._is_new(video)]
        all_s = sum(video.duration_s for video in videos)
        reservoir = FrameReservoir(options.seed, self.taught)
        for path in self._given if self.taught else ():
            reservoir.offer_recorded(path)
        for video in videos:
            video.look_through(reservoir, all_s, self._labels)
        config = structs.replace(options.config, record=Config().record)
        settings = version("scenegaze"), options.seed, config.revision, self.taught, self._known
        saved = checkpoints(
            folder, (*settings, [video.id for video in videos], [*map(str, self._stored)])
        )
        frames = reservoir.frames()
        finder = saved.stage("finder", Finder | None, lambda: self._finder(frames, all_s, workers))
        had_frames = bool(frames) and self.taught
        del reservoir, frames[:]
        recordings = [self._track(video, all_s, finder, config, saved) for video in videos]
        data = dataset.survey(
            [*self._stored, *filter(dataset.recording_files, recordings)],
            *(folder, config.camera, self._known),
            grey=updated.view.grey is True if updated and updated.view else None,
            labels={video.id: video.labels for video in videos},
        )
        require(data.heads or not updated, f"{options.update} has learned all of this data already")
        if self._labels:
            require(
                data.labels, f"none of the heads in {options.labels} were found in this footage"
            )
            log.info(
                "%d of the %d labels are on heads that were tracked",
                len(data.labels),
                len(self._labels),
            )
        if updated:
            _inherit(data, updated, str(options.update))
            moved = updated.view and data.view and not updated.view.shows(data.view)
            finder = None if moved and not had_frames else finder
        return data, finder

    def _is_new(self, video: Footage) -> bool:
        if learned := any(s.startswith(dataset.footage_name(video.id)) for s in self._known):
            log.info("left out %s, which has been learned already", video.path)
        return not learned

    def _finder(self, frames: list[np.ndarray], new_s: float, workers: Workers) -> Finder | None:
        options, updated = self._options, self.parent if self.memory else None
        parent = updated.finder if updated else None
        if not (frames and self.taught and isinstance(open_detector(options.config), PeopleSearch)):
            return parent
        from scenegaze_trainer.finder.learn import learn_finder

        site = updated.training.site if updated else None
        new_s = new_s or len(frames)  # a board keeps at most one frame a second
        share = new_s / (new_s + 60 * site.minutes) if site else 0.5
        return learn_finder(frames, options.config, options.seed, workers, parent, share)

    def _track(
        self,
        video: Footage,
        all_s: float,
        finder: Finder | None,
        config: Config,
        saved: Checkpoints,
    ) -> Path:
        """Makes a recording in the work folder."""
        name = f"tracks-{video.id}-{len(video.labels)}"
        folder = saved.folder / f"{name}-{saved.key}-recording"

        def track() -> int:
            shutil.rmtree(folder, ignore_errors=True)
            return collect(
                video.to_track(all_s, self._options.seed), folder, config, video.id, finder
            ).heads

        saved.stage(name, int, track)
        return folder


def _inherit(data: Dataset, parent: Bundle, name: str) -> None:
    """An update keeps what the new data cannot tell, and the better calibration of one view."""
    require(
        data.method is None or parent.method in (None, data.method),
        f"{name} was made with {parent.method}, and this recording with {data.method}; collect "
        "with the same detector, or train without --update",
    )
    data.method = data.method or parent.method
    if data.view is None or data.calibration is None:
        data.view, data.calibration = parent.view, parent.calibration
    elif parent.view and parent.calibration and parent.view.shows(data.view):
        new = data.calibration
        given = {name: getattr(new.camera, name) for name in LIMITS.keys() - new.sd.keys()}
        same_given = parent.calibration.agrees_with(given)
        if same_given and parent.calibration.samples > data.calibration.samples:
            data.calibration = parent.calibration
