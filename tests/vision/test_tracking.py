import cv2
import numpy as np
import pytest

from scenegaze.geometry.boxes import centres, iou
from scenegaze.pipeline.tracking_stage import TrackingSettings, TrackingStage
from scenegaze.vision.crop import PATCH_SHAPE, cut, window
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
    seen = list(observe(frames, MotionDetector(), 0.25))
    assert {tuple(s.id) for s in seen[15:]} == {(seen[15].id[0],)}
    assert iou(seen[-1].box, np.array([[200, 120, 36, 120]])) > 0.8
    assert seen[12].rate[0, 0] == pytest.approx(60, abs=6)
    assert abs(seen[-1].rate[0, 0]) < 1


def test_someone_in_the_first_frame_leaves_no_ghost():
    seen = list(
        observe(((k / 10, with_figure(100 + 6 * k)) for k in range(130)), MotionDetector(), 0)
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
        name, interval_s, background_s = "once", 0.0, 0.0

        def detect(self, t, *_):
            count = int(t == 0.2)
            return Detections(np.array([[50.0, 50, 30, 90]])[:count], np.ones(count))

    for ahead_s in (0, 0.25):
        assert not any(
            len(s.id) for s in observe(((k / 10, WALL) for k in range(9)), Once(), ahead_s)
        )


RED, GREEN = (30, 40, 160), (40, 160, 30)


def tracked(fps, seconds, scene):
    """`scene(t)` gives the left side, colour and score of each person who is detected. Returns the
    ids in each frame, from left to right."""
    tracker, ids = Tracker((480, 360)), []
    for t in np.arange(0, seconds, 1 / fps).tolist():
        frame, people = WALL.copy(), scene(t)
        for left, colour, _ in people:
            frame[120:240, int(left) : int(left) + 40] = colour
        box = np.array([[left, 120, 40, 120] for left, *_ in people], float).reshape(-1, 4)
        tracker.advance(t)
        tracker.update(frame, Detections(box, np.array([score for *_, score in people])))
        shown = tracker.people()
        ids.append(shown.id[shown.confirmed][np.argsort(shown.box[shown.confirmed, 0])].tolist())
    return ids


@pytest.mark.parametrize("fps", [2, 10])
@pytest.mark.parametrize(("colour", "same"), [(RED, True), (GREEN, False)])
def test_someone_who_stood_comes_back_by_place_and_clothing(fps, colour, same):
    ids = tracked(fps, 12, lambda t: [(200, RED if t < 4 else colour, 0.9)] * (not 4 <= t < 10))
    assert ids[int(3.5 * fps)] == [1] and not ids[7 * fps]
    assert ids[-1] == ([1] if same else [2])


def test_nobody_is_known_again_after_more_than_a_few_seconds():
    assert tracked(5, 16, lambda t: [(200, RED, 0.9)] * (not 4 <= t < 14))[-1] == [2]


def test_one_head_gets_one_id():
    ids = tracked(5, 3, lambda t: [(200, RED, 0.9), (203, RED, 0.8), (300, GREEN, 0.9)])
    assert set(map(len, ids[1:])) == {2}


def test_at_two_frames_a_second_a_clear_newcomer_counts_at_once():
    ids = tracked(2, 4, lambda t: [(20 + 100 * t, RED, 0.9), (420, GREEN, 0.5)] * (t >= 1))
    assert ids[2:5] == [[1], [1, 2], [1, 2]]


def test_heads_are_centred_better_than_their_boxes_would_give():
    street, errors = Street(3, 25), []
    truths = list(street.truth())
    for seen in observe(((truth.t, f) for f, truth in street.frames()), MotionDetector(), 0):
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
    crop, patch = cut(frame, head)[0, ..., 0] / 255, cut(frame, head, PATCH_SHAPE)[0, ..., 0] / 255
    assert crop.sum() == pytest.approx((32 * 2 / 3) ** 2, rel=0.03)
    assert np.abs(crop - crop[::-1, ::-1]).max() < 0.05
    assert np.abs(patch[16:48, 16:48] - crop).max() < 0.05


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("count", [1, 7, 200])
def test_a_mosaic_holds_everyone_at_full_detail(fixed, count):
    rng, size = np.random.default_rng(count), (1920, 1080)
    people = np.hstack(
        [rng.uniform(0, (1700, 700), (count, 2)), rng.uniform(64, 350, (count, 1)) * (0.4, 1)]
    )
    held = np.zeros(count, bool)
    for plan in mosaic.around(people, size, (416, 416), fixed, 64):
        assert max(plan.size) <= 416
        drawn = np.zeros(plan.size[::-1], int)
        for left, top, right, bottom in plan.place:
            drawn[top:bottom, left:right] += 1
        assert drawn.max() == 1
        back, _ = plan.to_frame(plan.place.astype(float), size)
        holds = (back[:, :2] <= people[:, None, :2] + 1) & (
            back[:, 2:] >= (people[:, :2] + people[:, 2:])[:, None] - 1
        )
        zoom = (plan.place[:, 3] - plan.place[:, 1]) / (back[:, 3] - back[:, 1])
        held |= (holds.all(2) & (zoom * people[:, 3:] > 60)).any(1)
    assert held.all()


@pytest.mark.parametrize("zoom", [0.2, 0.33, 1, 1.7])
def test_a_sweep_covers_the_frame(zoom):
    seen = np.zeros((1080, 1920), bool)
    for plan in mosaic.cover((1920, 1080), zoom, (640, 640)):
        (left, top, right, bottom), place = plan.source[0], plan.place[0]
        assert max(plan.size) <= 640 and place[2] / (right - left) == pytest.approx(zoom, rel=0.01)
        seen[top:bottom, left:right] = True
    assert seen.all()


@pytest.mark.parametrize("pitch", [0.3, 1.0, 1.9, 4.4])
@pytest.mark.parametrize("place", [(200.3, 150.8), (2, 355)])
def test_a_window_is_what_opencv_would_cut(pitch, place):
    samples = min(3, int(pitch + 0.7)) or 1
    step, fine = pitch / samples, 32 * samples
    origin = np.array(place) - 0.5 - step * (fine - 1) / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    move = np.column_stack([step * np.eye(2), origin])
    large = cv2.warpAffine(WALL, move, (fine, fine), None, flags, cv2.BORDER_REPLICATE)
    wanted = cv2.resize(large, (32, 32), interpolation=cv2.INTER_AREA)
    assert np.abs(window(WALL, *place, pitch, 32).astype(int) - wanted).max() <= 2


def test_footage_after_a_gap_is_followed_as_if_it_were_a_new_video():
    def walk(start_s, wall):
        for k in range(40):
            frame = wall.copy()
            frame[120:240, 20 + 6 * k : 56 + 6 * k] = 30, 40, 90
            yield start_s + k / 10, frame

    later = WALL[::-1].copy()
    alone = list(observe(walk(900, later), MotionDetector()))
    joined = list(observe([*walk(0, WALL), *walk(900, later)], MotionDetector()))[40:]
    assert sum(len(seen.id) for seen in alone) > 20
    for one, other in zip(alone, joined, strict=True):
        assert one.box == pytest.approx(other.box)
