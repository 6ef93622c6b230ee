import numpy as np
import pytest

from scenegaze.config.shapes import Mask
from scenegaze.geometry.boxes import centres, iou
from scenegaze.pipeline.tracking_stage import TrackingSettings, TrackingStage
from scenegaze.vision.crop import cut
from scenegaze.vision.detect import mosaic
from scenegaze.vision.detect.motion import MotionDetector
from scenegaze.vision.detector import Detections
from scenegaze.vision.tracker import Tracker
from scenegaze_trainer.simulate import Street

WALL = (
    np.random.default_rng(0).integers(120, 170, (30, 40, 3), np.uint8).repeat(12, 0).repeat(12, 1)
)


def observe(frames, *settings):
    return TrackingStage(TrackingSettings(*settings)).run(frames)


def with_figure(x, gain=1.0):
    frame = WALL.copy()
    frame[120:240, max(0, x) : max(0, x + 36)] = 30, 40, 90
    return (frame * gain).astype(np.uint8)


def test_motion_keeps_hold_of_someone_who_stops_while_the_light_fades():
    frames = ((k / 5, with_figure(min(-40 + 12 * k, 200), 1 - k / 2000)) for k in range(600))
    seen = list(observe(frames, MotionDetector(), 0.25, 32))
    assert {tuple(s.id) for s in seen[15:]} == {(seen[15].id[0],)}
    assert iou(seen[-1].box, np.array([[200, 120, 36, 120]])) > 0.8
    assert seen[12].rate[0, 0] == pytest.approx(60, abs=6)
    assert abs(seen[-1].rate[0, 0]) < 1


def test_someone_in_the_first_frame_leaves_no_ghost():
    seen = list(
        observe(((k / 10, with_figure(100 + 6 * k)) for k in range(130)), MotionDetector(), 0, 32)
    )
    assert len(seen[40].id) == 1 and not len(seen[-1].id)


@pytest.mark.parametrize("fps", [3, 25])
def test_ids_survive_a_crossing_and_a_second_unseen(fps):
    tracker, ids = Tracker((480, 360)), []
    for t in np.arange(0, 6, 1 / fps):
        box = np.array([[30 + 60 * t, 120, 36, 110], [400 - 60 * t, 130, 36, 110]])
        seen = box[1:] if 2.6 < t < 3.6 else box
        tracker.advance(t)
        tracker.update(WALL, Detections(seen, np.full(len(seen), 0.9)))
        people = tracker.people()
        ids.append(people.id[iou(box, people.box).argmax(1)].tolist())
    assert ids[1] == ids[-1] == [1, 2]


def test_a_single_detection_is_never_reported():
    class Once:
        name, interval_s, misses_still = "once", 0.0, True

        def detect(self, t, *_):
            count = int(t == 0.2)
            return Detections(np.array([[50.0, 50, 30, 90]])[:count], np.ones(count))

    for ahead_s in (0, 0.25):
        assert not any(
            len(s.id) for s in observe(((k / 10, WALL) for k in range(9)), Once(), ahead_s, 32)
        )


class Tiring:
    """Finds the standing figure from the first second until `last_s`."""

    name, interval_s, misses_still = "tiring", 0.0, True

    def __init__(self, last_s):
        self.last_s = last_s

    def detect(self, t, *_):
        count = int(1 <= t <= self.last_s)
        return Detections(np.array([[200.0, 120, 36, 120]])[:count], np.ones(count))


def followed(tracking, later):
    """The sightings of a figure that gives way to `later` once it is no longer detected."""
    standing, last_s = with_figure(200), tracking._settings.detector.last_s
    frames = ((k / 5, WALL if k < 5 else standing if k / 5 < last_s else later) for k in range(300))
    return [seen for seen in tracking.run(frames) if seen.found.any()]


@pytest.mark.parametrize(("detected_s", "followed_s"), [(0.4, 2), (3, 15), (20, 50)])
def test_someone_who_stands_is_held_by_their_silhouette_for_a_while(detected_s, followed_s):
    seen = followed(TrackingStage(TrackingSettings(Tiring(1.01 + detected_s))), with_figure(200))
    assert seen[-1].t - 1 == pytest.approx(followed_s, abs=0.3)
    assert {s.id[0] for s in seen} == {1}
    assert iou(seen[-1].box, np.array([[200, 120, 36, 120]])) > 0.8


@pytest.mark.parametrize(
    ("left", "right", "colour"),
    [(0, 0, 0), (200, 236, (240, 250, 230)), (190, 290, (30, 40, 90))],
    ids=["nothing", "a white box", "a doorway of their colour"],
)
def test_nobody_is_held_by_what_takes_their_place(left, right, colour):
    later = WALL.copy()
    later[100:240, left:right] = colour
    assert followed(TrackingStage(TrackingSettings(Tiring(4.01))), later)[-1].t == 4


def test_nobody_is_held_inside_a_mask():
    class MaskedLater(Tiring):
        def detect(self, t, *_):
            if t > self.last_s - 0.1:
                masks = [Mask(((0.3, 0.2), (0.6, 0.2), (0.6, 0.8), (0.3, 0.8)))]
                tracking.configure(TrackingSettings(self, masks=masks))
            return super().detect(t)

    tracking = TrackingStage(TrackingSettings(MaskedLater(4.01)))
    assert followed(tracking, with_figure(200))[-1].t == 4


def test_a_held_box_keeps_its_size():
    class Growing(Tiring):
        def detect(self, t, *_):
            box, score = super().detect(t)
            return Detections(box + (t - 4) * np.array([-1, -2, 2, 4]), score)

    seen = followed(TrackingStage(TrackingSettings(Growing(4.01))), with_figure(200))
    assert seen[-1].t > 15 and seen[-1].box[0, 2:] == pytest.approx((36, 120), abs=2)


def test_heads_are_centred_better_than_their_boxes_would_give():
    street, errors = Street(3, 25), []
    truths = list(street.truth())
    for seen in observe(((truth.t, f) for f, truth in street.frames()), MotionDetector(), 0, 32):
        true = truths[seen.index].head
        for head in seen.head[seen.visible]:
            errors.append((np.hypot(*(centres(true) - centres(head[None])).T) / true[:, 3]).min())
    assert len(errors) > 500
    assert np.median(errors) < 0.08


@pytest.mark.parametrize("height", [14, 150])
def test_a_head_fills_the_central_two_thirds_of_its_crop(height):
    frame = np.zeros((400, 400, 3), np.uint8)
    frame[100 : 100 + height, 120 : 120 + height] = 255
    head = np.array([[120.0, 100, height, height]])
    crop, patch = cut(frame, head)[0, ..., 0] / 255, cut(frame, head, 64)[0, ..., 0] / 255
    assert crop.sum() == pytest.approx((32 * 2 / 3) ** 2, rel=0.03)
    assert np.abs(crop - crop[::-1, ::-1]).max() < 0.05
    assert np.abs(patch[16:48, 16:48] - crop).max() < 0.05


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("count", [1, 7, 200])
def test_a_mosaic_holds_everyone_within_its_budget(fixed, count):
    rng, size = np.random.default_rng(count), (1920, 1080)
    people = np.hstack(
        [rng.uniform(0, (1700, 700), (count, 2)), rng.uniform(50, 350, (count, 1)) * (0.4, 1)]
    )
    plan = mosaic.around(people, size, (416, 416), fixed, 64)
    assert max(plan.size) <= 416 if fixed else plan.area < 1.6 * 416**2
    drawn = np.zeros(plan.size[::-1], int)
    for left, top, right, bottom in plan.place:
        drawn[top:bottom, left:right] += 1
    assert drawn.max() == 1
    back, _ = plan.to_frame(plan.place.astype(float), size)
    holds = (back[:, :2] <= people[:, None, :2] + 1) & (
        back[:, 2:] >= (people[:, :2] + people[:, 2:])[:, None] - 1
    )
    assert holds.all(2).any(1).all()
