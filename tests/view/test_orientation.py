import numpy as np
import pytest

from footage import CLIPS, pictures, samples, turned_by
from scenegaze.config.schema import Config
from scenegaze.config.source import PictureConfig
from scenegaze.view.fingerprint import View
from scenegaze.view.orientation import UPRIGHT, OrientationCheck, advice
from scenegaze.vision.detect.choice import open_detector


@pytest.fixture(scope="module")
def network(shared):
    return open_detector(Config(detector="onnx", model_dir=str(shared / "models")))


def verdict(frames, turn_deg, detector=None):
    """The first one, when the frames need that turn."""
    check = OrientationCheck(detector)
    for sample in samples([turned_by(frame, -turn_deg % 360) for frame in frames]):
        check.update(sample)
        if check.turns:
            break
    return check.turns


@pytest.mark.parametrize("clip", CLIPS)
def test_a_network_tells_every_turn(shared, network, clip):
    for turn_deg in (0, 90, 180, 270):
        assert verdict(pictures(shared, clip), turn_deg, network) == (turn_deg,)


def test_a_sleeper_is_no_sign_of_a_turn(shared, network):
    frames = [turned_by(pictures(shared, "facing")[0], 90).copy() for _ in range(10)]
    for k, frame in enumerate(frames):
        frame[:60, :60] = 255 * (k % 2)  # a screen in the corner
    assert verdict(frames, 0, network) == ()


@pytest.mark.parametrize("clip", CLIPS)
def test_silhouettes_raise_no_false_alarm(shared, clip):
    assert verdict(pictures(shared, clip), 0) in ((), UPRIGHT)


@pytest.mark.parametrize(
    ("clip", "turn_deg"),
    [("pets", 90), ("pets", 180), ("pets", 270), ("mall", 90), ("corridor", 270)],
)
def test_silhouettes_tell_a_turn(shared, clip, turn_deg):
    assert verdict(pictures(shared, clip), turn_deg) in ((turn_deg,), (90, 270) * (turn_deg != 180))


def test_traffic_is_not_people_on_their_side(shared):
    frames = [pictures(shared, "indoor")[0].copy() for _ in range(90)]
    for k, frame in enumerate(frames):
        left = 30 + 170 * (k % 4)
        frame[250:290, left : left + 110] = 20
    assert verdict(frames, 0) == ()


@pytest.mark.parametrize("clip", CLIPS)
def test_a_known_view_is_recognised_when_turned(shared, clip):
    def view(turn_deg):
        sample = next(samples([turned_by(pictures(shared, clip)[0], -turn_deg % 360)]))
        return View("door", sample.size, sample.fingerprint)

    assert [view(turn).turn_to(view(0)) for turn in (0, 90, 180, 270)] == [0, 90, 180, 270]


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("set_deg", [0, 90, 180])
def test_the_advice_allows_for_the_present_settings(mirror, set_deg):
    def through(turn_deg):
        turned = np.rot90(np.arange(4).reshape(2, 2), -turn_deg // 90)
        return turned[:, ::-1] if mirror else turned

    said = advice((90,), PictureConfig(set_deg, mirror))
    advised_deg = int(said.split("rotate_deg = ")[1].split()[0])
    assert (through(advised_deg) == np.rot90(through(set_deg), -1)).all()
