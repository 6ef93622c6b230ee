"""The board's side of `doctor`. Each check returns what it found, or raises with the remedy.

A running daemon is asked in place of the camera and the broker: it holds the one, and may have
secrets for both that this user has not.
"""

import os
import re
import shlex
import shutil
import stat
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from scenegaze.base import clock
from scenegaze.base.errors import ScenegazeError, describe_error, require
from scenegaze.base.redaction import redact
from scenegaze.config import paths
from scenegaze.config.schema import Config, load_config
from scenegaze.daemon.status import Status
from scenegaze.fleet import known_answers
from scenegaze.fleet.board.bundle_files import load_if_good
from scenegaze.fleet.board.cameras import Installed
from scenegaze.fleet.board.description import require_fit
from scenegaze.fleet.board.status import camera_trouble, not_running
from scenegaze.fleet.messages import Check, Result
from scenegaze.formats.bundle import Bundle, load_model
from scenegaze.formats.verdict import Seen, SiteWatch, judge
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.sources.opening import first_frame, open_source
from scenegaze.vision.crop import HEAD_SHAPE
from scenegaze.vision.detect.choice import open_detector
from scenegaze.vision.downloads import MOVENET, YUNET, model_folder
from scenegaze.vision.keypoints import KeypointModel

_LEAST_FREE_MB = 100
_WATCH_S = 3.0  # of a camera that no daemon holds
_SILENT_S = 10.0  # without a frame, after which the watch ends
_SITE_NEEDS = "camera", "models", "bundle"
# The daemon's problems that have a check of their own. The check of the daemon tells of the rest.
_CONFIG_PARTS, _DISK_PARTS = ("config", "target"), ("events", "files")
_OWN_CHECK = (*_CONFIG_PARTS, *_DISK_PARTS, "bundle", "mqtt")


def examine(camera: Installed) -> Result:
    try:
        each = _Checks(camera)
    except (ScenegazeError, OSError) as error:
        checks = [Check("config", "mend", describe_error(error))]
    else:
        parts = (each.config, each.secrets, each.daemon, each.camera, each.models, each.bundle)
        checks = [_run(part) for part in (*parts, each.clock, each.disk, each.broker)]
        if all(check.verdict != "mend" for check in checks if check.part in _SITE_NEEDS):
            checks.append(_run(each.site))
    faults = ", ".join(check.part for check in checks if check.verdict == "mend")
    if faults:
        return Result(False, f"mend its {faults}", checks=checks)
    said = f"its parts work, and the site is {each.grade}"
    return Result(True, "nothing to mend" if each.grade == "good" else said, checks=checks)


class _Note(Exception):
    """Worth knowing, but the camera can work as it is."""


def _run(part: Callable[[], str]) -> Check:
    try:
        return Check(part.__name__, "ok", redact(part()))
    except _Note as note:
        return Check(part.__name__, "note", str(note))
    except (ScenegazeError, OSError) as error:
        return Check(part.__name__, "mend", describe_error(error))


def _has_password(text: str) -> bool:
    """As opposed to a ${NAME} that stands for one."""
    hidden_alike = re.sub(r"\$\{\w+\}", "***", text)
    return redact(hidden_alike) != hidden_alike


def _watch(config: Config, seconds: float = _WATCH_S) -> Seen:
    """Runs the pipeline for so many `seconds` of footage, and stores nothing."""
    loaded = load_models(config, new_view=True)
    loaded = replace(loaded, config=structs.replace(config, state_dir=None))
    watch, first_t = SiteWatch(), None
    with closing(open_source(config)) as source:
        pipeline = Pipeline(loaded, live=source.live, new_view=True)
        while frame := source.read(_SILENT_S):
            for result in pipeline.push(*frame):
                watch.add(result.record)
            first_t = frame[0] if first_t is None else first_t
            if frame[0] - first_t >= seconds:
                break
        for result in pipeline.flush():
            watch.add(result.record)
    return watch.seen()


class _Checks:
    def __init__(self, camera: Installed) -> None:
        self._camera, self._config = camera, camera.config
        self._status: Status | None = None
        self._unreachable = ""
        self.grade = ""  # of the site, once it has been judged
        try:
            self._status = camera.status()
        except (ScenegazeError, OSError) as error:
            self._unreachable = describe_error(error)
        self._problems = self._status.problems if self._status else {}

    def _require_no_problem(self, *parts: str) -> None:
        found = [problem for part, problem in self._problems.items() if part.startswith(parts)]
        require(not found, "; ".join(found))

    def config(self) -> str:
        self._require_no_problem(*_CONFIG_PARTS)
        load_config(self._camera.path, {})  # the other checks may be using the last good one
        return str(self._camera.path)

    def secrets(self) -> str:
        config, mqtt = self._config, self._config.mqtt
        typed = [config.source, mqtt and mqtt.password and f"password={mqtt.password}"]
        in_config = any(_has_password(text) for text in typed if text)
        named = config.secrets, mqtt and mqtt.key_file, self._camera.path if in_config else None
        files = [Path(name) for name in named if name and Path(name).is_file()]
        exposed = [str(path) for path in files if path.stat().st_mode & stat.S_IRWXO]
        require(
            not exposed,
            f"every user of this machine can get at the passwords in {' and '.join(exposed)}; "
            f"run `chmod o= {shlex.join(exposed)}`",
        )
        return "closed to other users" if files else "none are stored"

    def daemon(self) -> str:
        require(not self._unreachable, self._unreachable)
        if not self._status:
            raise _Note(not_running(self._camera))
        self._require_no_problem(*(p for p in self._problems if not p.startswith(_OWN_CHECK)))
        return f"release {self._status.version} is running"

    def camera(self) -> str:
        if status := self._status:
            trouble = camera_trouble(status)
            require(not trouble, trouble or "")
            if status.state == "grey":
                raise _Note(status.detail)
            return f"{status.source} gives {status.fps:.1f} fps"
        require(not self._unreachable, "the daemon holds it; mend the daemon first")
        height, width = first_frame(self._config).shape[:2]
        return f"{self._config.source} gives {width}x{height} frames"

    def models(self) -> str:
        name = open_detector(self._config).name
        require(
            name != "motion" or self._config.detector == "motion",
            "there is no model, so the motion detector is used, which fails in crowds; run "
            "`scenegaze models fetch`",
        )
        folder, said = model_folder(self._config.model_dir), f"the detector {name} loads"
        if self._needs_keypoints():
            keypoints = self._config.keypoints
            if not (keypoints.model or (folder / MOVENET.name).exists()):
                raise _Note(
                    "there is no keypoint model, which finds directions until a bundle has a head "
                    "network; run `scenegaze models fetch`"
                )
            KeypointModel(keypoints, folder).read(np.zeros(HEAD_SHAPE, np.uint8), 16, 16, 20)
            said += ", and the keypoint model runs"
        if self._config.fine.enabled:
            try:
                YUNET.read(folder)
            except ScenegazeError as error:
                raise _Note(f"near faces get no fine yaw, because {error}") from None
        return said

    def _scene_bundle(self) -> Bundle | None:
        model = load_if_good(paths.bundle_path(self._config))
        return model if isinstance(model, Bundle) else None

    def _needs_keypoints(self) -> bool:
        bundle = self._scene_bundle()
        return bool(self._config.keypoints.calls_per_s) and not (bundle and bundle.head_network)

    def bundle(self) -> str:
        path = paths.bundle_path(self._config)
        if path is None or not (path.exists() or self._config.bundle):
            raise _Note("none yet, so directions are rough; record, train and push one")
        remedy = "run `scenegaze rollback`, or push a bundle"
        require(
            not paths.undo_path(path).exists(),
            f"a push is going on or was cut off; if so, {remedy}",
        )
        try:
            self._require_no_problem("bundle")
            bundle = load_model(path)
            known_answers.answer(bundle)
            if not self._status:
                load_models(self._config)
        except (ScenegazeError, OSError) as error:
            raise ScenegazeError(f"{describe_error(error)}; then {remedy}") from None
        require_fit(bundle, self._camera, self._status)
        return f"{bundle.id} loads and runs"

    def site(self) -> str:
        if status := self._status:
            seen = status.seen if status.seen.fps else Seen(round(status.fps, 1))
        else:
            seen = _watch(self._config)
        verdict = judge(self._scene_bundle(), seen)
        self.grade, said = verdict.name, " ".join([verdict.headline, *verdict.advice])
        require(not any(r.of_camera and r.grade == "not yet" for r in verdict.reasons), said)
        if verdict.grade != "good":
            raise _Note(said)
        return said

    def clock(self) -> str:
        now = clock.utc_text(time.time())
        remedy = "run `sudo timedatectl set-ntp true`, and let the board reach a time server"
        if not clock.is_synced():
            written = max(path.stat().st_mtime for path in (Path(__file__), self._camera.path))
            require(time.time() > written - 86400, f"{now} is in the past; {remedy}")
            raise _Note(f"{now} is not synchronised, so events' times may drift; {remedy}")
        return f"{now}, synchronised"

    def disk(self) -> str:
        config = self._config
        if not config.state_dir:
            self._require_no_problem("files")
            return "no state_dir is set, so no events are kept"
        state = Path(config.state_dir)
        folder = next(path for path in (state, *state.parents) if path.exists())
        free_mb = shutil.disk_usage(folder).free / 1e6
        require(free_mb >= _LEAST_FREE_MB, f"{folder} has {free_mb:.0f} MB free; free some space")
        require(
            os.access(folder, os.W_OK | os.X_OK),
            f"this user cannot write in {folder}; join its group, and log in again",
        )
        self._require_no_problem(*_DISK_PARTS)
        if self._status and self._status.recording not in ("on", "off"):
            raise ScenegazeError(f"recording {self._status.recording}")
        said = f"{folder} has {free_mb:,.0f} MB free"
        if config.record.enabled:
            files = (state / "recording").glob("*")
            used_mb = sum(path.stat().st_size for path in files if path.exists()) / 1e6
            said += f"; recordings take {used_mb:,.0f} of {config.record.max_mb:,g} MB"
        return said

    def broker(self) -> str:
        if not self._config.mqtt:
            return "none is set"
        if self._status:
            self._require_no_problem("mqtt")
        else:
            from scenegaze.sinks.mqtt import sink

            sink.check(self._config)
        return f"{self._config.mqtt.host} takes the connection"
