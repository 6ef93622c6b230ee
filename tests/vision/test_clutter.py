from itertools import islice

import numpy as np

from scenegaze.config.vision import OnnxConfig
from scenegaze.geometry.boxes import NO_BOXES, centres
from scenegaze.pipeline.tracking_stage import TrackingSettings, TrackingStage
from scenegaze.vision.background import Background
from scenegaze.vision.detect import clutter, mosaic
from scenegaze.vision.detect.yolo import YoloDetector
from scenegaze_trainer.simulate import HardShop


def test_only_what_is_known_to_be_background_fades():
    wall = np.full((360, 480, 3), 214, np.uint8)
    frame, background = wall.copy(), Background(wall)
    frame[100:200, 100:140] = 10
    background.learn(0, wall, np.array([[300.0, 100, 40, 100]]))  # it never saw behind this person
    background.compare(frame)
    plan = mosaic.whole_frame((480, 360), (480, 360))
    absorbed = np.array([[400.0, 100, 40, 100]])
    shown = clutter.faded(plan.draw(frame, plan.size), plan, background, absorbed)
    assert (shown[101:199, 401:439] == 214).all()
    assert (shown[101:199, 100:140] == 10).all() and (shown[100:200, 300:340] == 214).all()
    assert (shown[250:350, :470] == 139).all()


def test_tiles_at_the_frames_far_edges_fade_too():
    frame = np.full((1081, 1925, 3), 214, np.uint8)
    background = Background(frame)
    background.learn(0, frame, NO_BOXES)
    plan = mosaic.around(np.array([[1923.0, 1079, 2, 2]]), background.size, (416, 416), False, 64)
    assert clutter.faded(plan.draw(frame, plan.size), plan, background, NO_BOXES)[0, 0, 0] == 139


def test_fading_is_chosen_by_trials_that_cost_nothing_while_everyone_is_found():
    trials = clutter.Trials()
    assert trials.due(0, 0.5) and not trials.due(0, 0.1)
    for t in range(50):
        trials.add(t, 4.0, 4.05)
    assert not trials.fading and not trials.due(60, 0.5) and trials.due(100, 0.5)
    trials.add(100, 2.0, 12.0)
    assert trials.fading and trials.due(200, 0)
    trials.add(200, 16.0, 2.0)
    assert not trials.fading


def test_people_are_found_in_front_of_stocked_shelves(shared, monkeypatch):
    footage = list(islice(HardShop(7, 120).frames(), 120))

    def found_share():
        tracking = TrackingStage(TrackingSettings(YoloDetector(OnnxConfig(), shared / "models", 1)))
        found = []
        for seen in list(tracking.run((truth.t, image) for image, truth in footage))[75:]:
            truth = footage[seen.index][1]
            true = truth.head[truth.head_visible]
            apart = np.linalg.norm(centres(seen.head[seen.found])[:, None] - centres(true), axis=2)
            found += list(apart.min(0, initial=np.inf) < true[:, 3] / 2)
        return np.mean(found)

    share = found_share()
    monkeypatch.setattr(clutter.Trials, "due", lambda *_: False)
    assert share > max(0.6, 1.2 * found_share())
