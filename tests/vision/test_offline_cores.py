"""A stand-in for onnxruntime aborts on import, as the real ones do on a Jetson with cores off."""

import platform

import pytest

from scenegaze.base.errors import ScenegazeError
from scenegaze.vision.offline_cores import require_safe_import


@pytest.fixture
def jetson(tmp_path, monkeypatch):
    def make(online, version, module="import os; os.kill(os.getpid(), 9)"):
        monkeypatch.setattr(platform, "machine", lambda: "aarch64")
        monkeypatch.setattr("sys.path", [str(tmp_path)])
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        (info := tmp_path / f"onnxruntime-{version}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: onnxruntime\nVersion: {version}\n")
        (tmp_path / "onnxruntime.py").write_text(
            f"open({str(tmp_path / 'tried')!r}, 'w')\n{module}"
        )
        (tmp_path / "online").write_text(f"{online}\n")
        (tmp_path / "present").write_text("0-7\n")
        return tmp_path

    return make


@pytest.mark.parametrize("version", ["1.19.0", "1.23.2", "1.26.0"])
def test_an_abort_becomes_a_message_that_names_the_power_mode(jetson, version):
    with pytest.raises(ScenegazeError, match=rf"{version} .* only 0-3 of 0-7 .*power mode"):
        require_safe_import(jetson("0-3", version))


def test_a_build_that_survives_is_let_through(jetson):
    require_safe_import(cpus := jetson("0-3", "1.23.0", module=""))
    assert (cpus / "tried").exists()


@pytest.mark.parametrize(
    ("online", "version"), [("0-7", "1.23.2"), ("0-3", "1.18.1"), ("0-3", "1.27.0")]
)
def test_other_starts_are_not_slowed_by_a_trial(jetson, online, version):
    require_safe_import(cpus := jetson(online, version))
    assert not (cpus / "tried").exists()
