"""The `train` job: from videos, recordings and archives to a bundle on disk."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from msgspec import structs
from tqdm.contrib.logging import logging_redirect_tqdm

from scenegaze.base.errors import require
from scenegaze.base.outputs import require_writable
from scenegaze.coarse.priors import Priors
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
from scenegaze_trainer.jobs.checkpoint import Checkpoints, checkpoints, work_folder
from scenegaze_trainer.jobs.workers import Workers, open_workers
from scenegaze_trainer.learn import Learner, Past, TeachersLoseError, combined
from scenegaze_trainer.recipes.base import Recipe
from scenegaze_trainer.recipes.joint.recipe import JointRecipe
from scenegaze_trainer.recipes.memory import Memory, load_memory, memory_path, save_with_memory
from scenegaze_trainer.recipes.paper import PaperRecipe
from scenegaze_trainer.replacing import (
    fine_model_in,
    require_bundle_writable,
    require_learned_again,
    require_no_fewer_heads,
)
from scenegaze_trainer.report.page import Findings, is_report, write_report
from scenegaze_trainer.teachers.installed import DINOV2, what_is_missing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """`config` says how videos are read and what is known of the camera."""

    config: Config = field(default_factory=Config)
    recipe: str = "joint"
    seed: int = 0
    priors: Priors = field(default_factory=Priors.load)
    update: Path | None = None
    tests_from: Path | None = None
    scheduler: str | None = None
    report: Path | None = None
    labels: Path | None = None
    teachers: bool = True  # if they are installed
    force: bool = False


def train(paths: Sequence[Path], out: Path, options: Options) -> Bundle:
    """Writes the bundle to `out`, which keeps what it held until the new one is whole."""
    _check_paths(paths, out, options)
    job = _Job(paths, out, options)
    with open_workers(options.scheduler) as workers, work_folder(out) as folder:
        if not options.force:
            require_learned_again(out, lambda: job.source_names(folder))
        with logging_redirect_tqdm():
            data, finder = job.gather(folder, workers)
            if not options.force and out != options.update:
                require_no_fewer_heads(out, data.heads)
            findings, memory = job.learn(data, folder, workers)
        parent = job.parent if job.memory else None
        fine = parent.fine if parent and parent.fine else fine_model_in(out)
        bundle = replace(findings.bundle, fine=fine, finder=finder)
        if parent:
            bundle = replace(bundle, training=combined([bundle.training, parent.training]))
        save_with_memory(bundle, memory, out)
        if options.report:
            write_report(options.report, replace(findings, bundle=bundle), data)
    return bundle


def _check_paths(paths: Sequence[Path], out: Path, options: Options) -> None:
    for source in paths:
        require(
            source.exists(),
            f"{source} does not exist; give a video, a recording's folder or a .npz archive",
        )
    inputs = [*paths, options.labels]
    require(out.suffix != recording.SUFFIX, f"{out} would pass for a recording; give another name")
    require_bundle_writable(out, inputs, options.force)
    if options.report:
        bundles = [path for path in (out, options.update, options.tests_from) if path]
        inputs += [*bundles, *map(memory_path, bundles)]
        require_writable(options.report, "a training report", is_report, inputs, options.force)


class _Job:
    """parent: the bundle whose tests are shared. memory: its past, if it is being updated."""

    def __init__(self, paths: Sequence[Path], out: Path, options: Options) -> None:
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
        self._wants_teachers = options.teachers and options.recipe == "joint"
        self._missing = what_is_missing(options.config) if self._wants_teachers else ""
        self._taught = self._wants_teachers and not self._missing
        if self._taught:  # a damaged file must not be found only after the finder is learned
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
        all_s, reservoir = (
            sum(video.duration_s for video in videos),
            FrameReservoir(options.seed, self._taught),
        )
        for path in self._given if self._taught else ():
            reservoir.offer_recorded(path)
        for video in videos:
            video.look_through(reservoir, all_s, self._labels)
        config = structs.replace(options.config, record=Config().record)
        settings = version("scenegaze"), options.seed, config.revision, self._taught, self._known
        saved = checkpoints(
            folder, (*settings, [video.id for video in videos], [*map(str, self._stored)])
        )
        frames = reservoir.frames()
        finder = saved.stage("finder", Finder | None, lambda: self._finder(frames, all_s, workers))
        had_frames = bool(frames) and self._taught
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

    def _finder(self, frames: list, new_s: float, workers: Workers) -> Finder | None:
        options, updated = self._options, self.parent if self.memory else None
        parent = updated.finder if updated else None
        if not (
            frames and self._taught and isinstance(open_detector(options.config), PeopleSearch)
        ):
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

    def learn(
        self, data: Dataset, folder: Path, workers: Workers
    ) -> tuple[Findings, Memory | None]:
        options, parent, teaching = self._options, self.parent, None
        require(data.heads, "the data holds no heads to learn; collect more footage with people")
        log.info("%d heads on %d tracks, %d walking", data.heads, data.tracks, data.walking_heads)
        settings = version("scenegaze"), options.recipe, options.seed, options.priors, self._taught
        facts = data.sources, data.heads, data.labels, data.calibration, parent and parent.id
        saved = checkpoints(folder, (*settings, *facts, bool(self.memory)))
        if self._taught:
            from scenegaze_trainer.teachers.directions import Teaching

            network = parent.head_network if parent and self.memory else None
            teaching = Teaching(
                data, options.config, options.priors, options.seed, workers, saved, network
            )
        elif self._missing:
            log.warning(
                "learning from walkers alone, which is far less exact on real people, and no "
                "finder; for the teachers, %s",
                self._missing,
            )

        def learned(
            data: Dataset, teaching: "Teaching | None", rival: Recipe | None
        ) -> tuple[Findings, Memory | None]:
            data.require_enough()
            mass, past = float(sum(shard.coverage.sum() for shard in data.shards)), None
            if parent and self.memory:
                past = Past(parent, self.memory, mass / (mass + self.memory.mass))
            how = self._recipe(data, workers), options.recipe, options.priors, options.seed
            return Learner(data, *how, workers, saved, teaching, past, rival).learn()

        if teaching:
            has_rival = data.is_enough and not (self.memory and parent and parent.head_network)
            try:
                return learned(
                    teaching.data, teaching, self._recipe(data, workers) if has_rival else None
                )
            except TeachersLoseError:
                log.info("walkers alone teach better here, so the teachers' labels are left out")
        return learned(data, None, None)

    def _recipe(self, data: Dataset, workers: Workers) -> Recipe:
        options, tests = self._options, self.parent.forest.tests if self.parent else None
        if options.recipe == "paper":
            return PaperRecipe(data, options.priors, options.seed, workers)
        return JointRecipe(
            data, options.priors, options.seed, workers, tests, [self.memory] if self.memory else []
        )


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
