import dataclasses

import cv2
import numpy as np
import pytest

from scenegaze_trainer.simulate import Street, Truth

SMALL = (320, 180)


def wrap(degrees):
    return (degrees + 180) % 360 - 180


def column(truths, name):
    return np.concatenate([getattr(truth, name) for truth in truths])


@pytest.fixture(scope="module")
def truths():
    return list(Street(1, 120).truth())


def test_the_seed_decides_the_people_but_not_the_place():
    a, again, other = (
        np.array([image for image, _ in Street(seed, 6, fps=1, size=SMALL).frames()], int)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(a, again)
    assert np.abs(a[0] - other[0]).max() < 15
    assert np.abs(a[-1] - other[-1]).max() > 60


def test_frame_rate_and_length_do_not_change_the_scene(truths):
    slow = list(Street(1, 30, fps=2.5).truth())
    assert len(slow) == 75
    for a, b in zip(slow, truths[::4], strict=False):
        for field in dataclasses.fields(Truth):
            np.testing.assert_allclose(getattr(a, field.name), getattr(b, field.name), atol=1e-6)


def test_walk_deg_and_speed_agree_with_motion_on_the_ground(truths):
    ids, ground, walk, speed = (
        column(truths, name) for name in ("id", "ground_m", "walk_deg", "speed_mps")
    )
    rows = np.argsort(ids, kind="stable")
    before, now, after = rows[:-2], rows[1:-1], rows[2:]
    walking = (ids[before] == ids[after]) & (speed[now] > 0.5)
    velocity, now = (ground[after] - ground[before])[walking] / 0.2, now[walking]
    away = ground[now] / np.linalg.norm(ground[now], axis=1, keepdims=True)
    vx, vy = (velocity * away[:, ::-1] * (1, -1)).sum(1), (velocity * away).sum(1)
    assert len(now) > 2000
    assert np.percentile(np.abs(wrap(np.degrees(np.arctan2(vx, -vy)) - walk[now])), 99) < 1
    assert np.percentile(np.abs(np.hypot(vx, vy) - speed[now]), 99) < 0.05


def test_the_crowd_walks_every_way_and_only_walkers_look_along_their_path(truths):
    speed, walk = column(truths, "speed_mps"), column(truths, "walk_deg")
    error = np.abs(wrap(column(truths, "yaw_deg") - walk))
    assert len(column(truths[:10], "id")) == 0
    assert 3.5 < len(speed) / len(truths) < 5.5
    assert np.histogram(walk[speed > 0.7], 8, (-180, 180))[0].min() > 0.04 * len(speed)
    assert 20 < error[speed > 0.7].mean() < 30
    assert error[speed < 0.1].mean() > 55


def test_the_face_is_drawn_on_the_right_at_yaw_plus_90():
    """Over many people, skin is redder than hair, hats and paving."""
    redder_on_right = {90: [], -90: []}
    for image, truth in Street(3, 150, fps=1).frames():
        for head, yaw, visible in zip(truth.head, truth.yaw_deg, truth.head_visible, strict=True):
            side = 90 if yaw > 0 else -90
            if visible and abs(yaw - side) < 30:
                left, top, width, height = np.rint(head).astype(int)
                red = image[top + height // 3 : top + 2 * height // 3, left : left + width, 2]
                halves = red[:, width // 2 :].mean(), red[:, : width // 2].mean()
                redder_on_right[side].append(halves[0] - halves[1])
    assert np.median(redder_on_right[90]) > 10
    assert np.median(redder_on_right[-90]) < -10


def test_boxes_are_tight_round_what_is_drawn():
    frames = Street(1, 40, fps=1).frames()
    empty, checked = next(frames)[0], 0
    for image, truth in frames:
        changed = cv2.absdiff(image, empty).max(2)
        outside = changed.copy()
        for left, top, width, height in np.rint(truth.box).astype(int):
            outside[max(top - 2, 0) : top + height + 2, max(left - 2, 0) : left + width + 2] = 0
            if height > 110 and width > 20:
                body = changed[top : top + height, left : left + width]
                edges = body[:3], body[-3:], body[:, :3], body[:, -3:]
                assert min(edge.max() for edge in edges) > 12
                checked += 1
        assert outside.max() < 65  # no more than a shadow
    assert checked > 50


def test_write_gives_a_frame_for_each_truth(tmp_path):
    street = Street(1, 2, fps=5, size=SMALL)
    written = street.write(tmp_path / "street.mp4")
    video = cv2.VideoCapture(str(tmp_path / "street.mp4"))
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == len(written) == 10
    assert video.get(cv2.CAP_PROP_FPS) == 5
    with pytest.raises(OSError, match="cannot write"):
        street.write(tmp_path / "missing" / "street.mp4")
