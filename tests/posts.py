"""Cameras set up in a folder, the places that they see, and bundles for those places."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace

import cv2
import numpy as np

from builders import random_bundle
from scenegaze.cli.main import main
from scenegaze.config.schema import UNNAMED
from scenegaze.formats.bundle import Bundle
from scenegaze.view.fingerprint import View, fingerprint
from scenegaze.view.saved import KnownView
from scenegaze.vision.background import Background

SIZE = 320, 240


def place(seed):
    """A picture of strokes, unlike that of any other seed."""
    rng, picture = np.random.default_rng(seed), np.full((*SIZE[::-1], 3), (90, 120, 150), np.uint8)
    for _ in range(60):
        ends, colour = rng.integers(0, SIZE, (2, 2)).tolist(), rng.integers(40, 255, 3).tolist()
        cv2.line(picture, *ends, colour, 5)
    return picture


def view_of(seed, camera=UNNAMED):
    background = Background(place(seed))
    background.learn(0, place(seed), np.empty((0, 4)))
    return View(camera, SIZE, fingerprint(background))


def write_bundle(path, motion, seed, **fields):
    """Returns its id."""
    bundle = replace(random_bundle(motion, seed), **fields)
    bundle.save(path)
    return bundle.id


class Post:
    """One camera of the board in `folder`. `settings` go at the top of its config."""

    def __init__(self, folder, name="door", settings="", tables="", seen=None):
        self.configs, self.state = folder / "etc", folder / "state" / name
        self.config, self.bundle = self.configs / f"{name}.toml", self.state / "bundle.gaze"
        self.state.mkdir(parents=True)
        self.configs.mkdir(exist_ok=True)
        self.config.write_text(
            f'state_dir = {json.dumps(str(self.state))}\ndetector = "motion"\n{settings}\n'
            f"[events]\nreserve_mb = 0\n{tables}"
        )
        if seen is not None:
            KnownView([view_of(seen)]).save(self.state / "view")

    def bundles(self):
        """The id in each bundle file, by the end of its name."""
        files = self.state.glob("bundle.gaze*")
        return {path.suffix[1:]: Bundle.load(path).id for path in files}


def fleet(*arguments):
    """The results of a command, by "host/camera". Its exit status must agree with them."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors:
        code = main([*map(str, arguments), "--json"])
    assert out.getvalue(), errors.getvalue()
    results = json.loads(out.getvalue())
    assert code == (not all(result["ok"] for result in results))
    return {
        "/".join(r[key] for key in ("host", "camera") if r[key] is not None): r for r in results
    }


def on(post, *arguments):
    """The result of a command on this machine, for one camera."""
    (result,) = fleet(*arguments, "--config", post.config).values()
    return result


def refused(post, *arguments):
    result = on(post, *arguments)
    assert not result["ok"], result
    return result["message"]
