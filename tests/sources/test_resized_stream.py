from contextlib import closing
from itertools import islice

import cv2
import numpy as np
import pytest

from builders import PATIENT
from running import HttpCamera
from scenegaze.config.schema import Config
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.sources.opening import connector
from scenegaze.sources.video import VideoFile
from videos import number_in, numbered


@pytest.mark.parametrize(
    ("sent", "given"), [((120, 72), (160, 96)), ((320, 192), (160, 96)), ((160, 120), (160, 120))]
)
def test_a_new_resolution_is_scaled_back_and_a_new_shape_is_not_squeezed(sent, given):
    with (
        HttpCamera([numbered(5)], 50) as camera,
        closing(connector(Config(camera.url, timeouts=PATIENT))()) as feed,
    ):
        frames = (each.take() for each in feed if each)
        assert number_in(next(frames)) == 5
        camera.change = lambda _: cv2.resize(numbered(682), sent)
        frame = next(frame for frame in islice(frames, 5000) if number_in(frame) != 5)
    assert frame.shape[1::-1] == given and number_in(frame) == 682
    assert np.ptp(frame[-1]) > 150  # written to the last row


def test_pets_cropped_to_16_by_9_and_stretched_to_its_old_size_has_moved(shared):
    video = islice(VideoFile(shared / "data/pets/video.avi", 7), 0, 150, 3)
    frames = ((t, f if t < 15 else cv2.resize(f[72:504], (768, 576))) for t, f in video)
    results = list(Pipeline(load_models(Config(detector="motion")), live=True).run(frames))
    assert {result.condition for result in results if result.record.t < 15} == {"ok"}
    assert results[-1].condition == "moved"
