"""A camera's thread, on scripted frames and a scripted clock."""

from queue import SimpleQueue

import av
import cv2
import numpy as np
import pytest

from scenegaze.base.clock import SteadyClock
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config
from scenegaze.config.timeouts import Timeouts
from scenegaze.sources.feed import Sent
from scenegaze.sources.live import LiveSource
from videos import numbered, write_numbered

SCENE = cv2.resize(np.random.default_rng(0).integers(0, 255, (12, 20, 3), np.uint8), (160, 96))


class Scripted(SteadyClock):
    """A camera, and a clock that moves only when the script or a pause between tries moves it."""

    def __init__(self, fps=None):
        self.second, self.pauses, self._feeds, self._ended = 0, [], SimpleQueue(), SimpleQueue()
        config = Config("rtsp://camera", fps=fps)
        self.source = LiveSource(config, self._feeds.get, 0, steady=self)

    def now(self):
        return self.second

    def wait(self, event, seconds):
        self.pauses.append(seconds)
        self.second += seconds
        self._ended.put(None)

    def connect(self, feed):
        """Lets the source's thread have one connection, and waits until it has ended."""
        self._feeds.put(feed)
        self._ended.get(timeout=60)

    def given(self, arrivals, sent):
        """The times of the frames that come of one connection."""

        def feed():
            for arrival, each in zip(arrivals, sent, strict=False):
                self.second = arrival
                yield each
                if frame := self.source.read(0):
                    times.append(frame[0])

        times = []
        self.connect(feed())
        return np.array(times)

    def fails_after(self, seconds):
        def feed():
            self.second += seconds
            yield None
            raise ScenegazeError("cannot be opened")

        self.connect(feed())


def stamped(stamps, waits=None):
    waits = np.full(len(stamps), 1.0) if waits is None else waits
    return (Sent(numbered(n).view, s, True, waits[n]) for n, s in enumerate(stamps))


def pictures(frames):
    return (Sent(frame.view) for frame in frames)


def test_a_camera_that_stays_away_is_still_tried_every_two_seconds():
    camera = Scripted()
    for _ in range(20):
        camera.fails_after(0)
    assert min(camera.pauses) > 0 and max(camera.pauses) <= 2


@pytest.mark.parametrize("try_s", [0, Timeouts().connect_s], ids=["refusing", "unplugged"])
def test_frames_flow_within_ten_seconds_of_a_cameras_return(try_s):
    """However long it was away. A try that began before its return fails all the same, and the
    next one takes half a second to open and then waits 2 s for a key frame."""
    camera = Scripted()
    camera.given([1], pictures([numbered(0)]))
    for number, away_s in enumerate([*np.arange(0.1, 30, 0.1), 3600], 1):
        back_t = camera.second + away_s
        while camera.second < back_t:
            camera.fails_after(try_s)
        (first_t,) = camera.given([camera.second + 2.5], pictures([numbered(number)]))
        assert first_t - back_t <= 10


@pytest.mark.parametrize(
    "stamps",
    [
        [1, 2, 3, 0, 1, 2, 3, 4, 5, 6],  # FFmpeg's first RTSP frames, at one a second
        [0, 1, 2, 2, 2, 2, 2, 3, 4, 5],
        [0, 1, 2, 9000, 9001, 9002, 3, 4, 5, 6],
        [0] * 10,
    ],
)
def test_a_cameras_clock_may_go_back_freeze_or_jump(stamps):
    camera = Scripted()
    assert list(camera.given(range(1, 11), stamped(stamps))) == list(range(1, 11))
    assert "stopped sending" in camera.source.problem


@pytest.mark.parametrize("stamped_fps", [3.5, 6, 7, 8.4, 14])
def test_a_clock_that_runs_fast_or_slow_gives_true_speeds_and_no_reconnection(stamped_fps):
    arrivals = 1 + np.arange(700) / 7 + np.random.default_rng(0).uniform(0, 0.03, 700)
    times = Scripted().given(arrivals, stamped(np.arange(700) / stamped_fps))
    assert len(times) == 700 and (times[28:] - times[21:-7]) == pytest.approx(1, rel=0.1)


def test_frames_that_a_network_bunches_are_spread_again():
    frames = np.arange(200)
    arrivals = 1 + (frames | 3) / 25 + frames % 4 / 1000
    times = Scripted().given(arrivals, stamped(frames / 25, np.where(frames % 4, 0, 0.15)))
    assert np.diff(times[-190:]) == pytest.approx(1 / 25, abs=0.002)


def test_a_board_that_cannot_keep_up_is_told_so():
    camera = Scripted()
    times = camera.given(np.arange(200) / 7, stamped(np.arange(200) / 8.4, np.zeros(200)))
    assert len(times) < 200 and "fallen behind" in camera.source.problem


def test_fps_is_reached_when_frames_come_unevenly():
    arrivals = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 300) / 30)
    times = Scripted(fps=6).given(arrivals, pictures(map(numbered, range(300))))
    assert np.diff(times).mean() == pytest.approx(1 / 6, rel=0.02)


def with_clock(frame, second):
    return cv2.putText(frame.copy(), str(second), (2, 9), 0, 0.3, (0, 0, 255))


def test_a_frozen_picture_is_withheld_over_a_reopening_until_it_changes():
    camera = Scripted()
    frames = [*map(numbered, range(12)), *(with_clock(SCENE, t) for t in range(12, 40))]
    assert camera.given(range(40), pictures(frames)).max() <= 12 + 5
    assert "same picture" in camera.source.problem
    assert not len(camera.given(range(40, 80), pictures([SCENE] * 40)))
    assert camera.second < 75 and "same picture" in camera.source.problem  # it has been reopened
    assert list(camera.given(range(80, 90), pictures([SCENE] * 9 + [numbered(1)]))) == [89]


def test_a_picture_that_never_changed_is_doubted_for_longer_and_a_black_one_is_passed_on():
    assert Scripted().given(range(140), pictures([SCENE] * 140)).max() == 119
    frames = [*map(numbered, range(12)), *[np.zeros_like(SCENE)] * 200]
    assert len(Scripted().given(range(212), pictures(frames))) == 212


@pytest.mark.parametrize(("noise", "last_t"), [(0, 16), (3, 19.9)])
def test_through_a_codec_a_freeze_is_told_from_a_still_scene(tmp_path, monkeypatch, noise, last_t):
    def picture(number):
        grain = np.random.default_rng(number).integers(0, noise + 1, SCENE.shape, np.uint8)
        return numbered(number) if number < 30 else cv2.add(SCENE, grain)

    monkeypatch.setattr("videos.numbered", picture)
    path = write_numbered(tmp_path / "a.mp4", np.arange(200) / 10, 10, crf="30")
    with av.open(str(path)) as file:
        sent = [Sent(f.to_ndarray(format="bgr24").view, None, f.key_frame) for f in file.decode()]
    times = Scripted(fps=4).given(np.arange(200) / 10, sent)
    assert last_t - 0.3 < times.max() if noise else times.max() < last_t
