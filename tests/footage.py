"""The real clips as the view's checks get them: one small picture a second."""

from functools import cache

import cv2

from scenegaze.geometry.boxes import NO_BOXES
from scenegaze.view.lighting import PeriodicSampler
from scenegaze.vision.background import Background

# Each one's file and true frame rate.
CLIPS = {
    "pets": ("pets/video.avi", 7),
    "mall": ("mall/video.mp4", 2),
    "corridor": ("corridor/video.mp4", 25),
    "indoor": ("indoor/video.mp4", 10),
    "tud": ("tud/video.mp4", 25),
    "aisle": ("close/aisle.mp4", 15),
    "facing": ("close/facing.mp4", 12),
}


@cache
def pictures(shared, clip, seconds=20):
    name, fps = CLIPS[clip]
    capture, found = cv2.VideoCapture(str(shared / "data" / name)), []
    for k in range(seconds * fps):
        if capture.grab() and k % fps == 0:
            found.append(capture.retrieve()[1])
    return found


def samples(frames):
    sampler, background = PeriodicSampler(), Background(frames[0])
    for t, frame in enumerate(frames):
        background.compare(t, frame)
        background.learn(t, frame, NO_BOXES)
        yield sampler.take(t, background)


def turned_by(frame, turn_deg):
    """Clockwise."""
    return cv2.rotate(frame, turn_deg // 90 - 1) if turn_deg else frame
