from contextlib import closing
from itertools import islice

import cv2
import numpy as np
import pytest

from builders import wait_for
from patience import be_patient
from running import HttpCamera, frames_of
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.sources import opencv_feed
from scenegaze.sources.opening import open_source
from scenegaze.sources.video import VideoFile


@pytest.mark.parametrize("size", [(320, 180), (800, 450)])
def test_a_camera_that_changes_its_resolution_is_still_seen(street, monkeypatch, size):
    """OpenCV 5 scales the new frames by itself, so only OpenCV 4 puts this to the test."""
    be_patient(monkeypatch, "camera")
    scene = cv2.resize(frames_of(street / "short.mp4")[0], (480, 270))
    noisy = [cv2.add(scene, np.full_like(scene, 2 * k)) for k in range(3)]

    def shows(picture):
        frame = source.read(0.1)
        return frame and cv2.absdiff(cv2.resize(frame[1], (480, 270)), picture).mean() < 10

    with HttpCamera(noisy) as camera, closing(open_source(Config(source=camera.url))) as source:
        for _ in range(5):
            wait_for(lambda: shows(scene))
        camera.change = lambda frame: cv2.resize(255 - frame, size)
        wait_for(lambda: shows(255 - scene))


def test_a_caption_is_no_resize_and_a_still_picture_raises_one_alarm_at_most(monkeypatch):
    monkeypatch.setattr(opencv_feed, "_UNWRITTEN_S", -1)
    noise = np.random.default_rng(0).integers(0, 255, (30, 240, 320, 3), np.uint8)
    captioned = noise.copy()
    captioned[:, -24:] = noise[np.arange(30) // 10, -24:]

    def alarms(frames):
        resizing, count = opencv_feed.Resizing(), 0
        for frame in frames:
            resizing.had_key_frame = True
            try:
                resizing.checked(lambda frame=frame: frame)
            except ScenegazeError:
                count += 1
        return count

    assert alarms(captioned) == 0
    assert alarms(noise[np.arange(30) // 10]) == 1


def test_pets_cropped_to_16_by_9_and_stretched_to_its_old_size_has_moved(shared):
    video = islice(VideoFile(shared / "data/pets/video.avi", 7), 0, 150, 3)
    frames = ((t, f if t < 15 else cv2.resize(f[72:504], (768, 576))) for t, f in video)
    results = list(Pipeline(load_models(Config(detector="motion")), live=True).run(frames))
    assert {result.condition for result in results if result.record.t < 15} == {"ok"}
    assert results[-1].condition == "moved"
