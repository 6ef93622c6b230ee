"""What a new install is given, without running the installer."""

import runpy

import pytest
from packaging.requirements import Requirement

from board import FIRMWARE
from scenegaze.config.schema import Config, load_config

PROFILES = sorted(FIRMWARE.glob("profiles/*.toml"))


@pytest.mark.parametrize("profile", PROFILES, ids=lambda path: path.stem)
def test_each_profile_gives_a_config_for_its_board(profile, tmp_path):
    text = (FIRMWARE / "camera.toml").read_text().replace("@PROFILE@", profile.read_text())
    (tmp_path / "camera.toml").write_text(text)
    config = load_config(tmp_path / "camera.toml", {})
    assert config.detector == "onnx"
    # Left to themselves, a Pi and a Jetson choose a mode that shows a part of the sensor.
    assert bool(config.capture.mode) == (config.source in ("rpicam", "argus"))
    is_slowed = config.keypoints.calls_per_s < Config().keypoints.calls_per_s
    assert is_slowed == profile.stem.startswith("pi")


def test_the_installer_keeps_a_requirements_condition_and_takes_only_a_boards_extras(monkeypatch):
    declared = [
        "onnxruntime>=1.17",
        'onnxruntime<1.19; platform_machine == "aarch64" and python_version < "3.11"',
        'paho-mqtt>=2.1; extra == "mqtt"',
        'torch; extra == "teachers"',
    ]
    monkeypatch.setattr("importlib.metadata.requires", lambda _: declared)
    requirements = runpy.run_path(str(FIRMWARE / "helper.py"))["_requirements"]
    assert requirements(without="scenegaze") == [*declared[:2], "paho-mqtt>=2.1"]
    assert [Requirement(need).name for need in requirements(without="onnxruntime")] == ["paho-mqtt"]
