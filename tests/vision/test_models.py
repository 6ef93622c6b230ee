import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from builders import command, refusal
from scenegaze.base.errors import ScenegazeError
from scenegaze.vision.downloads import Model, fetch


@pytest.fixture
def site(tmp_path):
    (folder := tmp_path / "site").mkdir()
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_only_the_pinned_bytes_are_kept(site, tmp_path):
    folder, url = site
    model = Model("m.onnx", f"{url}/m.onnx", hashlib.sha256(b"weights").hexdigest())
    with pytest.raises(ScenegazeError, match="404"):
        fetch(model, tmp_path / "models")
    (folder / "m.onnx").write_bytes(b"tampered")
    with pytest.raises(ScenegazeError, match="pinned"):
        fetch(model, tmp_path / "models")
    assert not (tmp_path / "models").exists()
    (folder / "m.onnx").write_bytes(b"weights")
    fetch(model, tmp_path / "models")
    (folder / "m.onnx").unlink()
    assert fetch(model, tmp_path / "models").read_bytes() == b"weights"


def test_the_real_model_is_fetched_and_then_chosen(shared, site, street, tmp_path):
    folder, url = site
    run = "run", street / "short.mp4", "--model-dir", tmp_path / "models"
    assert "models fetch" in command(*run).stderr
    assert "models fetch" in refusal(*run, "--detector", "onnx")
    (folder / "yolox_nano.onnx").symlink_to(shared / "models" / "yolox_nano.onnx")
    command("models", "fetch", "--mirror", url, "--model-dir", tmp_path / "models")
    assert "yolox-nano on the cpu provider" in command(*run).stderr
