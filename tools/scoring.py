"""Scores `run`'s records against a people.csv (frame, id, x, y, w, h, and more where known)."""

from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from scenegaze.geometry.angles import WALKING_MPS, wrap_deg
from scenegaze.geometry.boxes import centres, iou
from scenegaze.records import Frame, Person

MATCH_IOU = 0.5
MALL_HEAD_PX = 7.6, 0.038  # a head's height at the top of the picture, and more for each row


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


def _partners(truth: np.ndarray, records: list[Frame]) -> list[Person | None]:
    """For each row of frame, x and y, the person whose head is within a head's height of it."""
    partners: list[Person | None] = [None] * len(truth)
    for record in records:
        rows = np.flatnonzero(truth["frame"] == record.frame)
        points = np.column_stack([truth["x"][rows], truth["y"][rows]])
        heads = centres(np.array([person.head for person in record.people]).reshape(-1, 4))
        head_px = MALL_HEAD_PX[0] + MALL_HEAD_PX[1] * points[:, 1:]
        apart = np.linalg.norm(points[:, None] - heads, axis=2) / head_px
        for i, j in zip(*linear_sum_assignment(np.where(apart < 1, apart, 99)), strict=True):
            partners[rows[i]] = record.people[j] if apart[i, j] < 1 else None
    return partners


def head_scores(truth: np.ndarray, records: list[Frame]) -> dict[str, float]:
    """Against the Mall dataset's head points, in the frames of `records`."""
    truth = truth[truth["frame"] >= records[0].frame]
    hits, given = sum(map(bool, _partners(truth, records))), sum(len(r.people) for r in records)
    return {
        "recall": hits / len(truth),
        "precision": hits / given,
        "F1": 2 * hits / (len(truth) + given),
    }


def direction_scores(labels: np.ndarray, records: list[Frame]) -> dict[str, float]:
    """Against the mall's labels of frame, x, y, still and yaw_deg."""
    answers = [
        (p.yaw_deg, p.interval_deg) if p else (None, None) for p in _partners(labels, records)
    ]
    yaw_deg, interval_deg = np.array(answers, float).T
    error = np.abs(wrap_deg(yaw_deg - labels["yaw_deg"]))
    given = ~np.isnan(error)
    still = given & (labels["still"] == 1)
    return {
        "mean error": error[given].mean(),
        "of those who are still": error[still].mean(),
        "found and within 45": np.mean(error <= 45),
        "within their interval": np.mean((error <= interval_deg)[given]),
        "median interval of the still": np.median(interval_deg[still]),
    }
