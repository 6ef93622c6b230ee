"""The `analyze` job: learn the scene, count each video, and report."""

import logging
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import tomlkit
from msgspec.structs import replace

from scenegaze.api.settings import without_outputs
from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import require
from scenegaze.base.outputs import marked, require_writable
from scenegaze.config.schema import Config, load_config
from scenegaze.formats.bundle import Bundle, load_model
from scenegaze.formats.verdict import Seen, Verdict, judge
from scenegaze.report.page import PAGE_MARK
from scenegaze.report.report import write_report
from scenegaze.report.tally import Series
from scenegaze_trainer.analysis.counting import count, require_outputs
from scenegaze_trainer.analysis.folder import (
    BUNDLE_NAME,
    CONFIG_NAME,
    Folder,
    Video,
    open_videos,
    plain_name,
    private_folder,
)
from scenegaze_trainer.analysis.learning import learn

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    config: Path | None = None  # by default, the folder's own
    flags: dict[str, Any] = field(default_factory=dict)  # settings that override the config's
    start_time: datetime | None = None
    teachers: bool = True  # if they are installed
    overlay: bool = True
    force: bool = False


def analyze(paths: Sequence[Path], out: Path, request: Request) -> str:
    """Does what has not been done yet, and returns a summary for the user."""
    config_path = request.config or out / CONFIG_NAME
    has_config = bool(request.config) or config_path.exists()
    config = without_outputs(load_config(config_path if has_config else None, request.flags))
    if config.site == Config().site:
        config = replace(config, site=plain_name(out))
    videos = open_videos(paths, config)
    require(not request.start_time or len(videos) == 1, "--start-time is for one video at a time")
    require(
        not any(out.resolve() == path.resolve() for path in paths),
        f"{out} holds the footage; give --out another folder",
    )
    with private_folder(out):
        folder, inputs = Folder(out), [*paths, config_path, config.bundle]
        outputs = [folder.outputs(video, request.overlay) for video in videos]
        require_writable(folder.report, "a report's page", marked(PAGE_MARK), inputs, request.force)
        for each in outputs:
            require_outputs(each, inputs, request.force)
        config, problem = _with_bundle(videos, folder, config, request)
        if not has_config:
            _write_config(folder, videos[0], config)
        seen = {v: count(v, folder, config, request.overlay, request.start_time) for v in videos}
        verdict = _verdict(config, seen[max(videos, key=lambda video: video.duration_s)])
        cause = [f"Why there is no bundle: {problem}."] if problem else []
        # The report is for the shop, so it has the reasons without the commands that mend them.
        text = " ".join([verdict.headline, *(reason.why for reason in verdict.reasons), *cause])
        records = [each.records for each in outputs]
        counted = write_report(records, folder.report, verdict=text, force=request.force)
    names = [path.name for each in outputs for path in reversed(each) if path]
    parts = ["\n- ".join([str(verdict), *cause]), _counts(counted)]
    parts.append("\n  ".join([f"Open {folder.report}. Beside it are:", *names]))
    if not config.target:
        parts.append(_how_to_draw(config_path, config, videos[0]))
    return "\n\n".join(parts)


def _with_bundle(
    videos: Sequence[Video], folder: Folder, config: Config, request: Request
) -> tuple[Config, str]:
    """The config with the bundle to count with, or without one and with the reason."""
    if config.bundle and Path(config.bundle).resolve() != folder.bundle.resolve():
        log.info("using %s, so nothing is learned", config.bundle)
        return config, ""
    config = replace(config, bundle=None)
    if problem := learn(videos, folder, config, request.teachers, request.force):
        log.warning("going on without learning the scene: %s", problem)
        return config, problem
    return replace(config, bundle=str(folder.bundle)), ""


def _verdict(config: Config, seen: Seen) -> Verdict:
    model = load_model(Path(config.bundle)) if config.bundle else None
    return judge(model if isinstance(model, Bundle) else None, seen)


def _write_config(folder: Folder, video: Video, config: Config) -> None:
    """One that `setup` can draw targets into."""
    settings = tomlkit.document()
    settings.add(tomlkit.comment("`scenegaze analyze` reads this file whenever it writes here."))
    settings["source"] = str(video.path.absolute())
    if config.bundle:
        is_own = Path(config.bundle) == folder.bundle
        settings["bundle"] = BUNDLE_NAME if is_own else str(Path(config.bundle).absolute())
    if config.fps:
        settings["fps"] = config.fps
    write_atomically(folder.config, tomlkit.dumps(settings).encode(errors="replace"))


def _counts(counted: Sequence[Series]) -> str:
    return "\n".join(
        f"{series.target}: {series.figures.watchers:.0f} of {series.figures.judged:.0f} judged "
        f"visits looked, for {series.figures.attention_s:.0f} s in all"
        if series.target
        else f"Visits: {series.figures.impressions:.0f}"
        for series in counted
    )


def _how_to_draw(config_path: Path, config: Config, video: Video) -> str:
    command = ["scenegaze", "setup", "--config", str(config_path)]
    stated = load_config(config_path, {}) if config_path.is_file() else config
    if not stated.source:
        command.append(str(video.path))
    if config.bundle and not stated.bundle:
        command += ["--bundle", config.bundle]
    return (
        "To count who looks at a window, a shelf or a screen, draw it with\n"
        f"  {shlex.join(command)}\nand then repeat this command, which will not learn again."
    )
