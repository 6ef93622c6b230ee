"""Runs the pipeline over one video, into files."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import msgspec

from scenegaze.api.loop_files import writing
from scenegaze.api.table_file import require_table
from scenegaze.base.errors import ScenegazeError
from scenegaze.base.outputs import marked, require_writable
from scenegaze.config.schema import Config
from scenegaze.config.sinks import FilesConfig
from scenegaze.daemon.service import started
from scenegaze.formats.bundle import load_model
from scenegaze.formats.verdict import Seen, SiteWatch
from scenegaze.records import Frame
from scenegaze.sinks.overlay_video import require_overlay
from scenegaze.view.bundle_match import NEW_VIEW
from scenegaze.vision.downloads import model_folder
from scenegaze_trainer.analysis.folder import ONE_CAMERA, Count, Folder, Outputs, Video

log = logging.getLogger(__name__)

_SCRATCH = ".partial-count"  # a fixed name, so that the next run clears up after a killed one
_UNCAPPED_MB = 1e7


def require_outputs(outputs: Outputs, inputs: Sequence[Path | str | None], force: bool) -> None:
    """Call it before the work starts."""
    is_records = marked(b'{"type":"frame",')
    require_writable(outputs.records, "a file of records", is_records, inputs, force)
    require_table(outputs.table, inputs, force)
    if outputs.overlay:
        require_overlay(outputs.overlay, inputs, force)


def run_into(
    outputs: Outputs, config: Config, start_time: datetime | None, watch: Callable[[Frame], None]
) -> None:
    """As `run` would, but the files appear only once all are whole. `config` has no outputs of
    its own, and `watch` is given each frame's record."""
    scratch = outputs.records.with_name(_SCRATCH)
    shutil.rmtree(scratch, ignore_errors=True)
    parts = scratch / "records"
    config = msgspec.structs.replace(config, files=FilesConfig(str(parts), _UNCAPPED_MB))
    table, overlay = scratch / "table.csv", scratch / "overlay.mp4"
    try:
        with (
            started(lambda: config, start_time=start_time) as loop,
            writing(loop, table, overlay if outputs.overlay else None),
        ):
            loop.add_consumer(lambda result: watch(result.record))
            loop.run(lambda: False)
        (records,) = parts.iterdir()
        for made, path in zip((records, table, overlay), outputs, strict=True):
            if path:
                made.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def count(
    video: Video, folder: Folder, config: Config, overlay: bool, start_time: datetime | None
) -> Seen:
    """Makes the video's outputs, unless they are up to date."""
    outputs, digest = folder.outputs(video, overlay), _digest(video, config, start_time)
    last = folder.ledger.counts.get(video.name)
    is_there = all(path.exists() for path in outputs if path)
    if last and last.digest == digest and is_there and (last.has_overlay or not overlay):
        log.info("%s has been counted already", video.path)
        return last.seen
    log.info("counting %s", video.path)
    folder.ledger.counts.pop(video.name, None)
    folder.save_ledger()
    site, config = SiteWatch(), msgspec.structs.replace(config, source=str(video.path))
    try:
        run_into(outputs, config, start_time, site.add)
    except ScenegazeError as error:  # `run` has a flag for this, and `analyze` has none
        raise ScenegazeError(str(error).replace(NEW_VIEW, ONE_CAMERA)) from None
    if not overlay and (stale := folder.outputs(video).overlay) and stale.exists():
        log.warning("%s is of an earlier count", stale)
    folder.ledger.counts[video.name] = Count(digest, site.seen(), overlay)
    folder.save_ledger()
    return site.seen()


def _digest(video: Video, config: Config, start_time: datetime | None) -> str:
    bundle_id = load_model(Path(config.bundle)).id if config.bundle else None
    models = sorted(path.name for path in model_folder(config.model_dir).glob("*"))
    facts = version("scenegaze"), video.id, config.revision, bundle_id, models, start_time
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()
