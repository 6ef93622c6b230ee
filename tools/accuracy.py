"""Measures both recipes through the command line, as docs/results.md reports them.

python tools/accuracy.py scenes NAME_train.npz...   # each beside a NAME_test.npz with gaze
python tools/accuracy.py halves NAME_train.npz...   # the same, by --update and by merge
python tools/accuracy.py folds TRACKS.npz           # appearance alone against walking
python tools/accuracy.py faces POINTING04_DIR       # real faces on simulated paths
"""

import csv
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from scenegaze.geometry.angles import is_walking, walk_deg, wrap_deg

RECIPES = ("paper", "joint")
Archive = dict[str, np.ndarray]


def scenegaze(*arguments: object) -> str:
    command = [sys.executable, "-m", "scenegaze", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def predicted(archive: Archive, bundle: Path, *flags: str) -> np.ndarray:
    np.savez(path := bundle.with_name("test.npz"), **archive)
    text = scenegaze("predict", path, "--bundle", bundle, *flags)
    return np.genfromtxt(io.StringIO(text), delimiter=",", names=True)


def subset(archive: Archive, rows: np.ndarray) -> Archive:
    return {name: column[rows] for name, column in archive.items()}


def trained(data: Archive | Path, recipe: str, scratch: Path) -> Path:
    if isinstance(data, dict):
        np.savez(scratch / "train.npz", **data)
        data = scratch / "train.npz"
    scenegaze("train", data, "--out", scratch / "model.gaze", "--recipe", recipe)
    return scratch / "model.gaze"


def errors(archive: Archive, bundle: Path) -> tuple[np.ndarray, np.ndarray]:
    """For rows with a true gaze: the error, and whether the interval holds it."""
    out, known = predicted(archive, bundle), ~np.isnan(archive["gaze"])
    error = np.abs(wrap_deg(out["yaw_deg"] - archive["gaze"]))[known]
    return error, error <= out["interval_deg"][known]


def scenes(path: Path, scratch: Path) -> None:
    test = dict(np.load(str(path).replace("_train", "_test")))
    walking = np.nanmean(np.abs(wrap_deg(walk_deg(test["velocity"]) - test["gaze"])))
    for recipe in RECIPES:
        start = time.perf_counter()
        bundle = trained(path, recipe, scratch)
        seconds = time.perf_counter() - start
        error, held = errors(test, bundle)
        halved, _ = errors(subset(test, np.round(test["t"] * 10) % 2 == 0), bundle)
        print(
            f"{path.name} {recipe}: {error.mean():.1f} ({halved.mean():.1f} at 5 fps; walking "
            f"{walking:.1f}), interval holds {held.mean():.1%}, {seconds:.0f} s, "
            f"{bundle.stat().st_size // 1000} kB"
        )


def halves(path: Path, scratch: Path) -> None:
    data, test = dict(np.load(path)), dict(np.load(str(path).replace("_train", "_test")))
    early = data["track"] < np.median(data["track"])
    np.savez(late := scratch / "late.npz", **subset(data, ~early))
    first = trained(subset(data, early), "joint", scratch)
    updated, second, merged = (scratch / f"{name}.gaze" for name in ("updated", "second", "merged"))
    scenegaze("train", late, "--update", first, "--out", updated)
    scenegaze("train", late, "--tests-from", first, "--out", second)
    scenegaze("merge", first, second, "--out", merged)
    bundles = {"first half": first, "updated": updated, "merged": merged}
    print(path.name, *(f"{k}: {errors(test, b)[0].mean():.1f}" for k, b in bundles.items()))


def folds(path: Path, scratch: Path) -> None:
    data = dict(np.load(path))
    fold = np.unique(data["track"], return_inverse=True)[1] % 4
    for recipe in RECIPES:
        found = []
        for k in range(4):
            bundle = trained(subset(data, fold != k), recipe, scratch)
            test = subset(data, (fold == k) & is_walking(data["velocity"]))
            yaw = predicted(test, bundle, "--appearance-only")["yaw_deg"]
            found.append(np.abs(wrap_deg(yaw - walk_deg(test["velocity"]))))
        print(f"{path.name} {recipe}: {np.concatenate(found).mean():.1f}")


def _near_faces(faces: list[dict], tracks: int, rng: np.random.Generator) -> Archive:
    """Half walk, mostly looking ahead, and half stand. Everyone faces within 90° of the camera."""
    rows = []
    for track in range(tracks):
        poses = faces[rng.integers(len(faces))]
        path, speed, pitch = rng.uniform(-90, 90), 1.3 * (track % 2), rng.choice([-15, 0, 15])
        offset, gain = rng.normal(0, 1, 2), rng.uniform(0.7, 1.2)
        for k in range(60):
            if k % 15 == 0:
                wanted = path + rng.normal(0, 15 if speed and rng.random() < 0.7 else 50)
            yaw = wanted if k == 0 else yaw + 0.4 * (wanted - yaw)  # noqa: F821
            shown = 15 * round(np.clip(yaw, -90, 90) / 15)
            offset = 0.9 * offset + rng.normal(0, 0.45, 2)
            patch = cv2.getRectSubPix(poses[shown, pitch], (36, 36), tuple(23.5 + offset))
            noisy = np.clip(patch * gain + rng.normal(0, 5, patch.shape), 0, 255).astype(np.uint8)
            velocity = speed * np.array([np.sin(np.radians(path)), -np.cos(np.radians(path))])
            velocity += rng.normal(0, 0.08, 2)
            rows.append(
                (track, track + k / 10, velocity, cv2.resize(noisy, (32, 32)), float(shown))
            )
    names = "track", "t", "velocity", "heads", "gaze"
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def faces(folder: Path, scratch: Path) -> None:
    """The set's face boxes narrow with yaw, so each series is cut at one fixed place and size."""
    series: dict[tuple[str, str], list[dict[str, str]]] = {}
    with (folder / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            if abs(int(row["pitch_deg"])) <= 15:
                series.setdefault((row["person"], Path(row["image"]).name[8]), []).append(row)
    people: dict[str, list[dict]] = {}
    for (person, _), rows in series.items():
        x, y, w, h = np.median([[float(row[k]) for k in "xywh"] for row in rows], 0)
        side = round(2 * 1.7 * h)  # two heads across, so that the head becomes 24 pixels
        poses = {}
        for row in rows:
            patch = cv2.getRectSubPix(
                cv2.imread(str(folder / row["image"])), (side, side), (x + w / 2, y + h / 4)
            )
            small = cv2.resize(patch, (48, 48), interpolation=cv2.INTER_AREA)
            poses[int(row["yaw_deg"]), int(row["pitch_deg"])] = small
        people.setdefault(person, []).append(poses)
    rng, found = np.random.default_rng(0), {recipe: [] for recipe in RECIPES}
    for k in range(3):
        sides = [
            [s for i, p in enumerate(people.values()) for s in p if (i % 3 == k) == held]
            for held in (False, True)
        ]
        training, test = _near_faces(sides[0], 400, rng), _near_faces(sides[1], 100, rng)
        for recipe in RECIPES:
            found[recipe].append(errors(test, trained(training, recipe, scratch))[0])
    for recipe in RECIPES:
        print(f"{folder.name} {recipe}: {np.concatenate(found[recipe]).mean():.1f}")


if __name__ == "__main__":
    measure = {"scenes": scenes, "halves": halves, "folds": folds, "faces": faces}[sys.argv[1]]
    for argument in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as name:
            measure(Path(argument), Path(name))
