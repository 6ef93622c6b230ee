import pytest

from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import load_config


def load(tmp_path, text, **flags):
    (tmp_path / "shop.toml").write_bytes(text.encode())
    return load_config(tmp_path / "shop.toml", flags)


def test_a_file_as_people_save_it(tmp_path):
    text = '\ufeffSource = "a.mp4"\r\nFPS = 7\r\ndetector = "Motion"\r\n[Camera]\r\nHeight-m = 3'
    config = load(tmp_path, text, fps=12.0, threads=None)
    assert (config.source, config.fps, config.threads) == (str(tmp_path / "a.mp4"), 12, 1)
    assert (config.detector, config.camera.given((640, 480))) == ("motion", {"height_m": 3})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[camera]\nhieght = 3", r"'camera.hieght'; did you mean 'height_m' under \[camera\]"),
        ("[camera]\nfps = 3", "did you mean 'fps' at the top"),
        ("detector = 'fast'", "choose from auto, motion, onnx"),
        ("lag_s = -1", "lag_s"),
        ("fps = nan", "fps"),
        ("fps = 7\nFPS = 8", "twice"),
        ("fps = 7,5", "line 1"),
        ("[camera]\nheight_m = 320", "height_m is 320"),
        ("[camera]\nfloor_m = [[0, 0]]", "four or more"),
    ],
)
def test_mistakes_name_the_file_and_the_key(tmp_path, text, cause):
    with pytest.raises(ScenegazeError, match=rf"shop\.toml: .*{cause}"):
        load(tmp_path, text)


def test_a_timezone_may_be_typed_in_any_case(tmp_path):
    (path := tmp_path / "shop.toml").write_text("timezone = 'america/new york'")
    assert load_config(path, {}).timezone == "America/New_York"
    path.write_text("timezone = 'Mars/Olympus'")
    with pytest.raises(ScenegazeError, match="no timezone 'Mars/Olympus'"):
        load_config(path, {})
