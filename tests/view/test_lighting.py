import cv2
import numpy as np
import pytest

from footage import CLIPS, pictures, samples
from scenegaze.view.lighting import is_black, is_blank
from scenegaze.view.shift import thumbnail


def levels(frame):
    return frame.clip(0, 255).astype(np.uint8)


def grey(frame):
    return cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def lettered(frame, second=0):
    """A red clock, a yellow name in the middle and a blue logo."""
    frame, (height, width) = frame.copy(), frame.shape[:2]
    scale = width / 768
    cv2.putText(frame, f"2027-03-01 23:10:{second:02}", (9, height // 16), 0, scale, (0, 0, 255), 2)
    cv2.putText(frame, "CAM 01", (width // 3, height // 2), 0, scale, (0, 255, 255), 2)
    frame[-height // 10 :, -width // 8 :] = 255, 80, 0
    return frame


def pink_centre(frame):
    y, x = (np.linspace(-1, 1, n) ** 2 for n in frame.shape[:2])
    return levels(frame * (1 + np.exp(-y[:, None] - x)[..., None] * (0.15, -0.1, 0.2)))


CASTS = [
    lambda frame: frame,
    lambda frame: levels(frame * (1.15, 0.8, 1.25)),
    lambda frame: levels(frame + np.array((20, -10, 25))),
    pink_centre,
]


@pytest.mark.parametrize("clip", CLIPS)
def test_night_is_grey_whatever_the_overlay_or_cast_and_day_is_not(shared, clip):
    day = pictures(shared, clip, 4)
    for cast in CASTS:
        night = [lettered(cast(grey(frame)), k) for k, frame in enumerate(day)]
        assert all(sample.grey for sample in samples(night))
    for frames in (day, [frame // 3 for frame in day], [lettered(frame) for frame in day]):
        assert not any(sample.grey for sample in samples(frames))


def test_a_grey_room_is_in_colour_while_someone_in_colour_passes(shared):
    room = grey(pictures(shared, "indoor", 4)[0])
    visited, outlined = room.copy(), room.copy()
    visited[150:300, 200:250] = 40, 60, 160
    cv2.rectangle(outlined, (200, 150), (350, 300), (0, 0, 255), 2)  # as motion detectors draw
    frames = [room, room, visited, room, outlined]
    assert [sample.grey for sample in samples(frames)] == [True, True, False, True, True]


@pytest.mark.parametrize("clip", CLIPS)
def test_a_real_scene_is_neither_blank_nor_black_even_when_dim(shared, clip):
    frame = pictures(shared, clip, 4)[0]
    for thumb in (thumbnail(frame), thumbnail(frame // 4)):
        assert not is_blank(thumb) and not is_black(thumb)


@pytest.mark.parametrize(
    ("colour", "black"), [(8, True), (35, True), (128, False), ((255, 0, 0), False)]
)
def test_a_plain_picture_is_blank_despite_noise_and_lettering(colour, black):
    noise = np.random.default_rng(0).normal(0, 4, (480, 640, 3))
    thumb = thumbnail(lettered(levels(noise + colour)))
    assert is_blank(thumb) and is_black(thumb) is black
