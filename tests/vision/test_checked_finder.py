"""People are blue boxes here. The finder sees only those who have a red head."""

import cv2
import numpy as np
import pytest

from networks import red_head_finder
from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.config.schema import CameraConfig, Config
from scenegaze.pipeline.loading import LoadedModels
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.records import Summary, Visit
from scenegaze.vision.detect.scene import with_finder
from scenegaze.vision.detector import Detections
from scenegaze.vision.finder import FinderRunner

SIZE, FPS, CROSSING_S = (320, 240), 4, 10
FINDER = red_head_finder(SIZE, 101.0)
CONFIG = Config(camera=CameraConfig(upright=True))


class BlueBoxes:
    name, interval_s, background_s = "blue", 0.2, 0.0

    def __init__(self):
        self.checks = 0

    def detect(self, t, frame, background, expected):
        blue = (frame[..., 0].astype(int) - frame[..., 1] > 50).astype(np.uint8)
        box = cv2.connectedComponentsWithStats(blue)[2][1:, :4].astype(float)
        return Detections(box, np.full(len(box), 0.9))

    def find_people(self, picture, zoom=1.0, least_score=0.5):
        self.checks += 1
        return self.detect(0, picture, None, None)


def drawn(places, red):
    frame = np.full((*SIZE[::-1], 3), (90, 100, 115), np.uint8)
    for x, y in places:
        frame[y + 2 : y + 74, x - 13 : x + 17] = 250, 100, 100
        if red:
            frame[y : y + 4, x : x + 4] = 250, 100, 250
    return frame


def footage(seconds, people, is_red):
    for k in range(FPS * seconds):
        step = k % (FPS * CROSSING_S)
        places = [(40 + 4 * step + 44 * who, 20 + 100 * (who % 2)) for who in range(people)]
        yield k / FPS, drawn(places if step > 4 else [], is_red(k / FPS))


def run(frames):
    general = BlueBoxes()
    finder = with_finder(general, FINDER, 1)
    pipeline = Pipeline(LoadedModels(CONFIG, None, None, None, general, finder=finder))
    return list(pipeline.run(frames)), general


def test_the_finder_gives_heads_and_boxes_in_the_frames_own_pixels():
    frame = cv2.resize(drawn([(100, 40)], True), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    box, score, head = FinderRunner(FINDER).find(frame)
    np.testing.assert_allclose(head, [[194, 72, 20, 24]], atol=2)
    np.testing.assert_allclose(box, [[174, 84, 60, 144]], atol=2)
    assert score > 0.9
    assert len(FinderRunner(FINDER).find(frame // 3).score) == 1
    assert not len(FinderRunner(FINDER).find(frame * 0).score)


def test_a_sound_finder_counts_throughout_and_is_seldom_checked():
    results, general = run(footage(90, 2, lambda t: True))
    assert {result.finder for result in results} == {"scene"}
    assert max(len(result.id) for result in results) == 2 and 3 <= general.checks <= 8


@pytest.mark.parametrize("people", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_the_general_detector_takes_over_and_hands_back_and_the_events_say_so(people):
    results, _ = run(footage(420, people, lambda t: not 20 <= t < 120))
    assert [results[FPS * t + 2].finder for t in (15, 115, 415)] == ["scene", "general", "scene"]
    assert len(results[FPS * 115].id) == people
    counter = AttentionCounter(CONFIG, Clock(0, True))
    events = [event for result in results for event in counter.update(result)] + [*counter.close()]
    for kind in Visit, Summary:
        names = [event.finder for event in events if isinstance(event, kind)]
        assert (names[0], names[-1]) == ("scene", "scene") and "general" in names
