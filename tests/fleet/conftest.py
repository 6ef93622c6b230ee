import itertools
from types import SimpleNamespace

import pytest

from builders import PATIENT_TOML
from posts import Post, place, write_bundle
from running import Daemon, HttpCamera
from sshd import sshd


@pytest.fixture
def bundle(tmp_path, motion):
    """Makes a new bundle at each call, with a `path` and an `id`."""
    seeds = itertools.count()

    def make(name=None, **fields):
        seed = next(seeds)
        path = tmp_path / (name or f"{seed}.gaze")
        return SimpleNamespace(path=path, id=write_bundle(path, motion, seed, **fields))

    return make


@pytest.fixture
def post(tmp_path):
    return Post(tmp_path)


@pytest.fixture
def live(tmp_path):
    """A post with a `daemon`, whose `camera` sees place 1."""
    with HttpCamera([place(1)], fps=15) as camera:
        post = Post(tmp_path / "live", settings=f'{PATIENT_TOML}source = "{camera.url}"')
        with Daemon(post.config) as post.daemon:
            post.camera = camera
            post.daemon.until((post.state / "view").exists)
            post.daemon.reaches("ok")
            yield post


@pytest.fixture(scope="session")
def server():
    with sshd() as running:
        yield running


@pytest.fixture
def ssh(server):
    """The server, with no hosts named yet."""
    server.config.write_text("")
    return server
