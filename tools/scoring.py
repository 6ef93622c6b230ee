"""Scores `run`'s records against a people.csv (frame, id, x, y, w, h, and more where known)."""

from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from scenegaze.geometry.angles import WALKING_MPS, wrap_deg
from scenegaze.geometry.boxes import centres, iou
from scenegaze.records import Frame

MATCH_IOU = 0.5


def read_truth(path: Path) -> np.ndarray:
    return np.genfromtxt(path, delimiter=",", names=True)


def _boxes(truth: np.ndarray, prefix: str = "") -> np.ndarray:
    return np.column_stack([truth[prefix + name] for name in "xywh"])


def tracking_scores(truth: np.ndarray, records: list[Frame]) -> dict[str, float]:
    """CLEAR MOT accuracy and IDF1 and, where the truth has them, heads and directions."""
    mistakes = reported = 0
    followed_by: dict[int, int] = {}
    frames_together: Counter[tuple[int, int]] = Counter()
    pairs = []
    for record in records:
        here, people = truth[truth["frame"] == record.frame], record.people
        names, ids = here["id"].astype(int).tolist(), [person.id for person in people]
        overlap = iou(_boxes(here), np.array([p.box for p in people]).reshape(-1, 4))
        worth = np.zeros(overlap.shape)
        for i, j in np.argwhere(overlap >= MATCH_IOU):
            frames_together[names[i], ids[j]] += 1
            # A match that still holds is kept, even if another box now fits better.
            worth[i, j] = overlap[i, j] + 10 * (followed_by.get(names[i]) == ids[j])
        reported += len(people)
        mistakes += len(here) + len(people)
        for i, j in zip(*linear_sum_assignment(worth, maximize=True), strict=True):
            if worth[i, j]:
                mistakes += (followed_by.get(names[i], ids[j]) != ids[j]) - 2
                followed_by[names[i]] = ids[j]
                pairs.append((here[i], people[j]))
    true_ids, our_ids = (sorted({pair[k] for pair in frames_together}) for k in (0, 1))
    shared = np.array([[frames_together[a, b] for b in our_ids] for a in true_ids], ndmin=2)
    kept = shared[linear_sum_assignment(shared, maximize=True)].sum()
    scores = {
        "MOTA": 100 * (1 - mistakes / len(truth)),
        "IDF1": 200 * kept / (len(truth) + reported),
    }
    if "walk_deg" in (truth.dtype.names or ()):
        scores |= _head_and_direction_scores(np.array([t for t, _ in pairs]), [p for _, p in pairs])
    return scores


def _head_and_direction_scores(truth: np.ndarray, people: list) -> dict[str, float]:
    true_head = _boxes(truth, "head_")
    off = np.hypot(*(centres(np.array([p.head for p in people])) - centres(true_head)).T)
    walkers = truth["speed_mps"] > WALKING_MPS
    scores = {"head centre, median": float(np.nanmedian(off / true_head[:, 3]))}
    for name, average in (("walk_deg", np.median), ("yaw_deg", np.mean)):
        given = np.array([getattr(p, name) for p in people], float)[walkers]
        error = np.abs(wrap_deg(given - truth["walk_deg"][walkers]))
        if (known := ~np.isnan(error)).any():
            scores[f"{name} to the path, {average.__name__}"] = float(average(error[known]))
            scores[f"{name} given, %"] = 100 * known.mean()
    return scores
