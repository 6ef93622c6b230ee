"""Frame results of people whose places and directions are given exactly."""

import math
from dataclasses import dataclass

import numpy as np

from scenegaze.coarse.chain import summarise
from scenegaze.coarse.priors import Priors
from scenegaze.config.shapes import Target, Zone
from scenegaze.geometry.angles import BIN_CENTRES_DEG, wrap_deg
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.records import Frame, Person
from scenes import SIZE, body_boxes, project

CAMERA, STEADY_STATE = Camera(4, 20, 70), Priors.load().steady_state()


def drawn(*places):
    """Points on the floor, as a user would click them."""
    pixels = project(np.pad(np.array(places, float), ((0, 0), (0, 1))), CAMERA)
    return tuple(map(tuple, (pixels / SIZE).tolist()))


def target(name, a, b, front=None, **more):
    return Target(name, drawn(a, b), front and drawn(front)[0], **more)


def zone(name, left, near, right, far, **more):
    return Zone(name, drawn((left, near), (right, near), (right, far), (left, far)), **more)


@dataclass
class Someone:
    """`shown` is how much of them, from the head down, is not behind something."""

    id: int
    x: float
    y: float
    heading_deg: float
    sd_deg: float = 10
    shown: float = 1

    def __post_init__(self):
        self.box = body_boxes(np.array([[self.x, self.y]], float), 1.7, CAMERA)[0]
        self.box[3] *= self.shown
        p = np.exp(-0.5 * (wrap_deg(BIN_CENTRES_DEG) / self.sd_deg) ** 2)
        self.posterior = p / p.sum()
        _, confidence, interval_deg = summarise(self.posterior[None])[0].tolist()
        x, y, w, _ = self.box.tolist()
        self.person = Person(self.id, tuple(self.box.tolist()), (x + w / 4, y, w / 2, w / 2))
        self.person.heading_deg, self.person.confidence = self.heading_deg, confidence
        self.person.yaw_deg = self.heading_deg + np.degrees(np.arctan2(self.x, self.y))
        self.person.interval_deg, self.person.distance_m = interval_deg, math.hypot(self.x, self.y)


def result(t, people=(), judged=True):
    def rows(value, *shape):
        return np.array([value(p) for p in people], float).reshape(-1, *shape)

    return FrameResult(
        record=Frame(0, t, [p.person for p in people]),
        size=SIZE,
        camera=CAMERA,
        condition="ok" if judged else "grey",
        judged=judged,
        id=rows(lambda p: p.id).astype(int),
        box=rows(lambda p: p.box, 4),
        found=np.ones(len(people), bool),
        visible=np.ones(len(people), bool),
        posterior=rows(lambda p: p.posterior, 32),
        origin_deg=rows(lambda p: p.heading_deg),
        place_m=rows(lambda p: (p.x, p.y), 2),
        steady_state=STEADY_STATE,
    )


def play(*acts, fps=10, start=0, judged=True):
    """Each act is its length in seconds, and then who is there."""
    for seconds, *people in acts:
        for frame in range(round(start * fps), round((start + seconds) * fps)):
            yield result(frame / fps, people, judged)
        start += seconds


def of(kind, events, **fields):
    return [
        event
        for event in events
        if isinstance(event, kind) and all(getattr(event, k) == v for k, v in fields.items())
    ]
