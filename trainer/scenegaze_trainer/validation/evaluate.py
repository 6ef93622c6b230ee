"""A bundle's errors, beside what walking direction alone would give."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from scenegaze.base.errors import require
from scenegaze.config.schema import CameraConfig
from scenegaze.formats import recording
from scenegaze.formats.archive import Tracks, load_archive
from scenegaze.formats.bundle import Bundle
from scenegaze.geometry.angles import is_walking, walk_deg, wrap_deg
from scenegaze.pipeline.predict import predict, predict_appearance
from scenegaze_trainer.data.dataset import read_headers, survey
from scenegaze_trainer.validation.heldout import best_constant_deg


def table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
        for line in [header, *rows]
    )


def _mean(values: np.ndarray, pattern: str = "{:.1f}") -> str:
    return pattern.format(values.mean()) if len(values) else "-"


def against_truth(
    gaze: np.ndarray, walking: np.ndarray, estimates: np.ndarray, others: dict[str, np.ndarray]
) -> str:
    """`estimates` are rows of yaw, confidence and interval; `others`, yaws to set beside them."""
    groups = {"all": np.ones(len(gaze), bool), "walking": walking, "standing": ~walking}
    error = np.abs(wrap_deg(estimates[:, 0] - gaze))
    lines = {"scenegaze": error} | {k: np.abs(wrap_deg(yaw - gaze)) for k, yaw in others.items()}
    rows = [[name, *(_mean(e[g]) for g in groups.values())] for name, e in lines.items()]
    shares = {
        "truth within interval_deg": error <= estimates[:, 2],
        "truth within 22.5°": error <= 22.5,
        "mean confidence": estimates[:, 1],
    }
    rows += [[k, *(_mean(s[g], "{:.0%}") for g in groups.values())] for k, s in shares.items()]
    rows.append(["heads", *(str(g.sum()) for g in groups.values())])
    return table(["mean error, degrees", *groups], rows)


def _against_walking(yaw_deg: np.ndarray, path_deg: np.ndarray, bundle: Bundle) -> str:
    require(len(path_deg), "the data has no true gaze and nobody walking, so nothing to score by")
    rows = [
        ["appearance alone", _mean(np.abs(wrap_deg(yaw_deg - path_deg)))],
        ["best constant", f"{best_constant_deg(path_deg):.1f}"],
        ["heads of walkers", str(len(path_deg))],
    ]
    text = (
        "There is no true gaze here, so walking direction stands in for it. Heads that the bundle\n"
        "was trained on flatter it.\n\n" + table(["mean angle to the path, degrees", ""], rows)
    )
    if bundle.training.held_out_deg is not None:
        text += (
            f"\n\nOn tracks held out of its training: {bundle.training.held_out_deg} by appearance "
            f"alone, {bundle.training.constant_deg} for the best constant."
        )
    return text


def _evaluate_tracks(tracks: Tracks, bundle: Bundle, lag_s: float) -> str:
    walking, path_deg = is_walking(tracks.velocity), walk_deg(tracks.velocity)
    alone = predict_appearance(tracks.heads, bundle)[:, 0]
    if tracks.gaze is None or np.isnan(tracks.gaze).all():
        return _against_walking(alone[walking], path_deg[walking], bundle)
    known = ~np.isnan(tracks.gaze)
    estimates = predict(replace(tracks, gaze=None), bundle, lag_s)[known]
    others = {"appearance alone": alone[known], "walking direction": path_deg[known]}
    return against_truth(tracks.gaze[known], walking[known], estimates, others)


def _camera_for(path: Path, bundle: Bundle) -> CameraConfig:
    """The bundle's own calibration, if the recording ends on its view."""
    latest = max(read_headers([path]).values(), key=lambda header: header.started, default=None)
    if latest is None:
        return CameraConfig()
    require(
        bundle.method in (None, latest.method),
        f"{path} was recorded with {latest.method}, and the bundle is for {bundle.method}",
    )
    if bundle.view and bundle.calibration and bundle.view.shows(latest.view):
        return CameraConfig(**asdict(bundle.calibration.camera))
    return CameraConfig()


def evaluate(path: Path, bundle: Bundle, lag_s: float) -> str:
    if not recording.is_recording(path):
        return _evaluate_tracks(load_archive(path, with_gaze=True), bundle, lag_s)
    yaws, paths = [np.empty(0)], [np.empty(0)]
    with tempfile.TemporaryDirectory() as folder:
        for shard in survey([path], Path(folder), _camera_for(path, bundle)).shards:
            rows = shard.rows()
            rows = rows[is_walking(rows["velocity"])]
            yaws.append(predict_appearance(shard.heads(rows), bundle)[:, 0])
            paths.append(walk_deg(rows["velocity"]))
    return _against_walking(np.concatenate(yaws), np.concatenate(paths), bundle)
