"""Labels the people in whole frames, more slowly and more surely than a board could.

The general detector sees each frame enlarged, and again mirrored at another size. What is always
there is dropped, and what neighbouring frames also show counts for more. The constants were chosen
on a shopping centre's first 700 frames.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from tqdm import tqdm

from scenegaze.config.schema import Config
from scenegaze.geometry.boxes import centres, corners, cut_off, iou
from scenegaze.vision.detect.yolo import YoloDetector
from scenegaze.vision.detector import Detections
from scenegaze.vision.downloads import model_folder
from scenegaze.vision.heads import HeadFinder, head_heights_px, statures_px
from scenegaze.vision.masks import masked
from scenegaze_trainer.jobs.workers import Workers

SURE = 0.2  # the teacher's score from which a person counts
_LEAST_SCORE = 0.05
_PROBE_FRAMES, _PROBE_SIDE_PX, _PROBE_SCORE = 12, 1100, 0.4
_SMALL_PERSON_PX = 85  # how tall the detector should see the smaller people
_SIDES_PX, _MOST_ZOOM, _SECOND_ZOOM = (416, 2000), 2.5, 0.6
_CANVAS = (2048, 2048)
_JOB_FRAMES = 25
_SAME_IOU, _SAME_HEAD = 0.5, 0.6  # two boxes are one person by their overlap, or heads this close
_FIXTURE = 0.8  # the correlation with the empty scene at which a "person" is a part of it
_NEIGHBOURS = 4  # frames on each side
_PLANE_ERROR = 0.12  # if people's heights follow their places this closely, places give heights


@dataclass(frozen=True, eq=False)
class People:
    """The teacher's, in one frame."""

    box: np.ndarray
    head: np.ndarray
    score: np.ndarray


def open_general(config: Config) -> YoloDetector:
    return YoloDetector(config.onnx, model_folder(config.model_dir), 1, _CANVAS)


def _choose_zoom(frames: list[np.ndarray], config: Config) -> float:
    detector, side = open_general(config), max(frames[0].shape)
    zoom, heights = min(_PROBE_SIDE_PX / side, _MOST_ZOOM), []
    for frame in frames[:: len(frames) // _PROBE_FRAMES + 1]:
        heights += statures_px(
            detector.find_people(frame, zoom, _PROBE_SCORE).box, frame.shape[1::-1]
        ).tolist()
    zoom = _SMALL_PERSON_PX / np.percentile(heights, 10) if heights else zoom
    return float(min(np.clip(zoom * side, *_SIDES_PX) / side, _MOST_ZOOM))


def _detect(frames: list[np.ndarray], zoom: float, config: Config) -> list[Detections]:
    detector, found = open_general(config), []
    for number, frame in enumerate(frames):
        views = []
        for mirrored, scale in ((number % 2, zoom), (1 - number % 2, zoom * _SECOND_ZOOM)):
            view = detector.find_people(
                cv2.flip(frame, 1) if mirrored else frame, scale, _LEAST_SCORE
            )
            if mirrored:
                view.box[:, 0] = frame.shape[1] - view.box[:, 0] - view.box[:, 2]
            views.append(view)
        found.append(_fused(views, frame.shape[1::-1]))
    return found


def _fused(views: list[Detections], size: tuple[int, int]) -> Detections:
    """One box for each person, with their mean score over the views."""
    box, score = (np.concatenate([view[k] for view in views]) for k in (0, 1))
    view_of = np.repeat(np.arange(len(views)), [len(view.score) for view in views])
    overlap, free, rows = iou(box, box), box[:, 2:].min(1) > 3, []
    for best in np.argsort(-score):
        if free[best]:
            same = free & (overlap[best] > _SAME_IOU)
            free &= ~same
            scores = [score[same & (view_of == k)].max(initial=0) for k in range(len(views))]
            rows.append([*np.average(box[same], 0, score[same] ** 2), np.mean(scores)])
    people = np.array(sorted(rows, key=lambda row: -row[4])).reshape(-1, 5)
    top = people[:, 0] + people[:, 2] / 2 + 1j * people[:, 1]
    near = _SAME_HEAD * head_heights_px(statures_px(people[:, :4], size))
    second = np.tril(np.abs(top[:, None] - top) < near, -1).any(1)
    return Detections(people[~second, :4], people[~second, 4])


def empty_scene(frames: list[np.ndarray]) -> np.ndarray:
    some = frames[:: len(frames) // 25 + 1]
    return np.partition(np.array(some), len(some) // 2, 0)[len(some) // 2].copy()


def _without_fixtures(frame: np.ndarray, found: Detections, empty: list[np.ndarray]) -> Detections:
    """A poster or a mannequin looks the same at the start of the footage and at its end."""

    def likeness(left: int, top: int, right: int, bottom: int) -> float:
        part = np.s_[top:bottom, left:right]
        return min(
            cv2.matchTemplate(frame[part], e[part], cv2.TM_CCOEFF_NORMED).item() for e in empty
        )

    boxes = corners(found.box).round().astype(int).tolist()
    return found.take(np.array([likeness(*box) < _FIXTURE for box in boxes], bool))


def _supported(found: list[Detections], number: int) -> np.ndarray:
    """Someone who sits or stands is weakly detected in the same place, frame after frame."""
    own, near = found[number], found[max(0, number - _NEIGHBOURS) : number + _NEIGHBOURS + 1]
    scores = [
        ((iou(own.box, other.box) > _SAME_IOU) * other.score).max(1, initial=0)
        for other in near
        if other is not own
    ]
    return np.minimum(1, own.score + np.minimum(np.mean(scores, 0), own.score))


def _place(box: np.ndarray) -> np.ndarray:
    return np.column_stack([centres(box)[:, 0], box[:, 1], np.ones(len(box))])


def _stature_plane(found: list[Detections], size: tuple[int, int]) -> np.ndarray | None:
    """Under a high camera, where a head is tells how tall its person looks, even while they sit."""
    box = np.concatenate([people.box[people.score > 0.5] for people in found])
    box = box[(box[:, 3] > 2 * box[:, 2]) & ~cut_off(box, size).any(1)]
    if len(box) < 50:
        return None
    terms, weight = _place(box) / box[:, 3:], np.ones(len(box))
    for _ in range(8):
        plane = np.linalg.lstsq(terms * weight[:, None], weight, rcond=None)[0]
        error = terms @ plane - 1
        weight = 1 / np.hypot(1, error / _PLANE_ERROR)
    return plane if np.percentile(np.abs(error), 70) < _PLANE_ERROR else None


def label(frames: list[np.ndarray], config: Config, workers: Workers) -> list[People]:
    """`frames` are of one view, in order of time."""
    zoom, size = _choose_zoom(frames, config), frames[0].shape[1::-1]
    asked = Config(model_dir=config.model_dir, onnx=config.onnx)  # with no passwords
    jobs = [(frames[k : k + _JOB_FRAMES], zoom, asked) for k in range(0, len(frames), _JOB_FRAMES)]
    parts = tqdm(workers.map(_detect, jobs), "Finding people", len(jobs), False, disable=None)
    third = -(-len(frames) // 3)
    ends, empty = [empty_scene(frames[:third]), empty_scene(frames[-third:])], empty_scene(frames)
    found = [people for part in parts for people in part]
    found = [_without_fixtures(*pair, ends) for pair in zip(frames, found, strict=True)]
    plane, labels = _stature_plane(found, size), []
    for number, (frame, (box, _, _)) in enumerate(zip(frames, found, strict=True)):
        stature = statures_px(box, size)
        if plane is not None:
            stature = (_place(box) @ plane).clip(0.7 * stature, 2.5 * stature)
        ids = list(range(len(box)))
        head = HeadFinder().find(0, frame, empty, ids, box, head_heights_px(stature))
        score = _supported(found, number) * ~masked(config.mask, box, size)
        labels.append(People(box, head, score))
    return labels
