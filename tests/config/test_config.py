from pathlib import Path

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
        ("fps = '7'", "leave out the quotation marks"),
        ("fps =\xa07", "no-break space"),
        ("fps = nan", "fps"),
        ("fps = 7\nFPS = 8", "twice"),
        ("fps = 7,5", "line 1.*decimal point"),
        ("site = \u201cHigh Street\u201d", "straight quotation marks"),
        ('source = "C:\\Users\\a.mp4"', "backslash"),
        ("[picture]\nmirror = True", "line 2.*small letters"),
        ("[picture]\naspect = 16:9", "needs quotation marks"),
        ("[picture]\naspect = '16:0'", "like '16:9'"),
        ("[picture]\naspect = nan", "like '16:9'"),
        ("[picture]\nrotate_deg = 45", "0, 90, 180 or 270"),
        ("[picture]\nrotate_deg = inf", "0, 90, 180 or 270"),
        ("rotate_deg = 180", r"under \[picture\]"),
        ("[capture]\nmode = 'wide'", "like '1640:1232'"),
        ('[capture]\narguments = "--a \'b"', "not closed"),
        pytest.param("a = " + "[" * 10**5, "too deeply", id="lists"),
        pytest.param("a = " + "{a=" * 10**5, "too deeply", id="tables"),
        pytest.param("a" + ".a" * 10**5 + " = 1", "too deeply", id="dots"),
        pytest.param("a" * 10**6 + " = 1", "unknown key", id="long key"),
        pytest.param("fps = " + "9" * 10**5, "digits", id="long number"),
        ("[camera]\nheight_m = 320", "height_m is 320"),
        ("[camera]\nfloor_m = [[0, 0]]", "four or more"),
    ],
)
def test_mistakes_name_the_file_and_the_key(tmp_path, text, cause):
    with pytest.raises(ScenegazeError, match=rf"shop\.toml: .*{cause}"):
        load(tmp_path, text)


def test_a_file_with_no_end_is_refused():
    with pytest.raises(ScenegazeError, match="too large"):
        load_config(Path("/dev/zero"), {})


@pytest.mark.parametrize("typed", ["1.7778", "'16:9'", "'16 / 9'", "'1920x1080'"])
def test_an_aspect_is_a_number_or_a_ratio(tmp_path, typed):
    picture = load(tmp_path, f"[picture]\naspect = {typed}\nrotate_deg = -90").picture
    assert (picture.width_over_height, picture.rotate_deg) == (pytest.approx(16 / 9, 1e-4), 270)


def test_a_timezone_may_be_typed_in_any_case(tmp_path):
    (path := tmp_path / "shop.toml").write_text("timezone = 'america/new york'")
    assert load_config(path, {}).timezone == "America/New_York"
    path.write_text("timezone = 'Mars/Olympus'")
    with pytest.raises(ScenegazeError, match="no timezone 'Mars/Olympus'"):
        load_config(path, {})
