"""The training report's pictures."""

import numpy as np
from matplotlib.figure import Figure

from scenegaze.coarse.chain import softmax
from scenegaze.formats.bundle import Bundle
from scenegaze.geometry.angles import BIN_CENTRES_DEG, BIN_DEG, BINS, is_walking, walk_deg
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.predict import predict_appearance
from scenegaze.vision.crop import HEAD_SHAPE
from scenegaze_trainer.chain import em
from scenegaze_trainer.data.dataset import Dataset
from scenegaze_trainer.validation.heldout import Score

_SAMPLE_TRACKS, _SAMPLE_ROWS, _SAMPLE_CROPS = 3, 120, 20


def _figure(height: float, width: float = 10) -> Figure:
    return Figure((width, height), layout="constrained")


def convergence(scores: list[Score], chosen: int) -> Figure:
    figure, rounds = _figure(2.8), np.arange(1, len(scores) + 1)
    curves = {
        "information about the path, nats": [score.information for score in scores],
        "one image to the path, degrees": [score.error_deg for score in scores],
    }
    for axes, (title, values) in zip(figure.subplots(1, 2), curves.items(), strict=True):
        axes.plot(rounds, values, "o-")
        axes.plot(chosen, values[chosen - 1], "o", ms=14, mfc="none", color="tab:red")
        axes.set(title=title, xlabel="round", xticks=rounds, ylim=(0, 1.15 * max(*values, 0.01)))
    return figure


def coverage(data: Dataset) -> Figure:
    figure = _figure(4, 6)
    axes = figure.add_subplot(projection="polar", theta_offset=-np.pi / 2)
    weight = np.sum([shard.coverage for shard in data.shards], (0, 1))
    axes.bar(np.radians(BIN_CENTRES_DEG), weight, np.radians(BIN_DEG), edgecolor="white")
    axes.set_xticks(
        np.arange(4) * np.pi / 2, ["0°, toward the camera", "90°", "180°, away", "-90°"]
    )
    axes.set_yticks([])
    return figure


def mean_heads(data: Dataset, bundle: Bundle, count: int = 12) -> Figure:
    sums, counts = np.zeros((count, *HEAD_SHAPE)), np.zeros(count, int)
    for shard in data.shards[:: len(data.shards) // 8 + 1]:
        heads = shard.heads(shard.rows()[::2])
        which = np.round(predict_appearance(heads, bundle)[:, 0] * count / 360).astype(int) % count
        sums += [heads[which == k].sum(0) for k in range(count)]
        counts += np.bincount(which, minlength=count)
    figure = _figure(1.5)
    for axes, k in zip(figure.subplots(1, count), range(-count // 2, count // 2), strict=True):
        axes.imshow((sums[k, ..., ::-1] / max(1, counts[k])).astype(np.uint8))
        axes.set(title=f"{k * 360 // count}°", xlabel=f"{counts[k]:,}", xticks=[], yticks=[])
    return figure


def sample_tracks(data: Dataset, bundle: Bundle, rows: np.ndarray, log_like: np.ndarray) -> Figure:
    """As the paper's figure 8, for tracks that are long and turn a lot."""
    _, starts, lengths = np.unique(rows["track"], return_index=True, return_counts=True)
    spans = [slice(s, s + min(n, _SAMPLE_ROWS)) for s, n in zip(starts, lengths, strict=True)]
    paths = np.exp(1j * np.radians(walk_deg(rows["velocity"])))
    spans.sort(key=lambda s: abs(paths[s].sum()) - 1.3 * len(paths[s]))
    spans = spans[:_SAMPLE_TRACKS]
    figure = _figure(3.3 * len(spans))
    grid = figure.subplots(3 * len(spans), height_ratios=[0.55, 1, 1] * len(spans)).reshape(-1, 3)
    for span, (strip, *plots) in zip(spans, grid, strict=True):
        track = rows[span]
        picks = ((np.arange(_SAMPLE_CROPS) + 0.5) * len(track) / _SAMPLE_CROPS).astype(int)
        strip.imshow(np.hstack(list(_crops(data, track[picks])))[..., ::-1], aspect="auto")
        strip.axis("off")
        shown = softmax(log_like[span]), em.expect(bundle.chain, track, log_like[span]).direction
        walking = np.flatnonzero(is_walking(track["velocity"]))
        for axes, p, name in zip(plots, shown, ("image", "smoothed"), strict=True):
            extent = -0.5, len(track) - 0.5, -180 - BIN_DEG / 2, 180 - BIN_DEG / 2
            picture = np.roll(p / p.max(1, keepdims=True), BINS // 2, 1).T
            axes.imshow(picture, "Blues", aspect="auto", origin="lower", extent=extent)
            axes.plot(walking, walk_deg(track["velocity"][walking]), ".", ms=3, color="tab:red")
            axes.set(ylabel=name, yticks=[-90, 0, 90], xticks=[], ylim=extent[2:])
    return figure


def _crops(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Of rows of one track, which lies in one file."""
    shard = next(s for s in data.shards if rows["track"][0] in s.rows()["track"])
    return shard.heads(rows)


def calibration(camera: Camera, size: tuple[int, int], boxes: np.ndarray) -> Figure:
    figure = _figure(8 * size[1] / size[0])
    axes = figure.add_subplot(aspect="equal", xlim=(0, size[0]), ylim=(size[1], 0))
    x, y = np.meshgrid(np.linspace(0, size[0], 200), np.linspace(0, size[1], 200))
    rays = camera.rays(x, y, size)
    drop = np.ma.masked_less(-rays[..., 2] / np.hypot(rays[..., 0], rays[..., 1]), 1e-3)
    rings = axes.contour(
        x, y, camera.height_m / drop, [2, 3, 5, 7, 10, 15, 20, 30, 50], colors="grey"
    )
    axes.clabel(rings, fmt="%d m")
    boxes = boxes[:: len(boxes) // 4000 + 1]
    stature = camera.statures_m(camera.sight(boxes, size))
    feet = boxes[:, :2] + boxes[:, 2:] * (0.5, 1)
    dots = axes.scatter(feet[:, 0], feet[:, 1], s=6, c=stature, cmap="coolwarm", vmin=1.3, vmax=2.1)
    figure.colorbar(dots, label="stature, m")
    return figure
