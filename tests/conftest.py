import fcntl
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from builders import cartoon_tracks, command, unavailable
from scenegaze.coarse.priors import Priors
from scenegaze_trainer.chain.transitions import build_motion
from scenegaze_trainer.simulate import Street

SHARED = Path(__file__).parents[2] / "shared"

# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def _no_users_models(tmp_path_factory):
    os.environ["SCENEGAZE_MODEL_DIR"] = str(tmp_path_factory.mktemp("no-models"))


@pytest.fixture(autouse=True)
def own_secrets(monkeypatch):
    """Or one test's password would be blotted out of a later test's messages."""
    monkeypatch.setattr("scenegaze.base.redaction._hidden", set())


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        unavailable("needs the public footage and models in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def motion():
    return build_motion(Priors.load())


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Gives a folder that `make` has filled, once for all workers. Tests only read it.
    $SCENEGAZE_TEST_CACHE keeps these folders from one run to the next."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    base = Path(os.environ.get("SCENEGAZE_TEST_CACHE") or base)

    def folder(name, make):
        (base / name).mkdir(parents=True, exist_ok=True)
        with (base / f"{name}.lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.fstat(lock.fileno()).st_size:
                make(base / name)
                lock.write("made")
        return base / name

    return folder


@pytest.fixture(scope="session")
def archives(made_once):
    """train.npz and test.npz, of different people, and joint.gaze learned from the first."""

    def make(folder):
        np.savez(folder / "train.npz", **cartoon_tracks(1, 160))
        np.savez(folder / "test.npz", **cartoon_tracks(2, 40))
        command("train", folder / "train.npz", "--out", folder / "joint.gaze")

    return made_once("archives", make)


@pytest.fixture(scope="session")
def street(made_once):
    """long.mp4, its recording and street.gaze; short.mp4 shows other people."""

    def make(folder):
        Street(1, 70).write(folder / "long.mp4")
        Street(2, 12).write(folder / "short.mp4")
        command("collect", folder / "long.mp4", "--out", folder / "recording")
        command("train", folder / "recording", "--out", folder / "street.gaze", "--recipe", "paper")

    return made_once("street", make)
