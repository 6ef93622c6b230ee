"""Small inputs, and the way to run the real command."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time

import cv2
import msgspec
import numpy as np
import pytest

from scenegaze.coarse.chain import ChainModel
from scenegaze.coarse.forest import Forest
from scenegaze.config.timeouts import Timeouts
from scenegaze.formats.bundle import Bundle, Training
from scenegaze.geometry.angles import wrap_deg
from scenegaze.records import Frame
from scenegaze_trainer.recipes.paper import random_tests

# For tests that are about something else than a timeout, which a busy machine can overrun. They
# are longer than `wait_for` waits, so that none of them ends a wait that should fail.
PATIENT = Timeouts(connect_s=90, frame_s=90, close_s=90, disk_s=90)
PATIENT_TOML = "timeouts = {connect_s = 90, frame_s = 90, close_s = 90, disk_s = 90}\n"
_held_ports = []


def unavailable(reason):
    """Skips on a user's machine. CI has everything, so there it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def needs(program):
    """The program's path."""
    found = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
    return found or unavailable(f"needs {program}")


def free_port():
    """It refuses connections until a server listens on it, and is never given to anyone else.

    Linux hands out no port that is bound, yet lets a server with SO_REUSEADDR share it.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform == "linux":
        _held_ports.append(holder)
    else:
        holder.close()
    return port


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=60):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return value


def argv(*arguments):
    return [sys.executable, "-m", "scenegaze", *map(str, arguments)]


def command(*arguments, **options):
    done = subprocess.run(argv(*arguments), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def refusal(*arguments):
    """The error's one line. There must be no traceback, and nothing on stdout."""
    done = subprocess.run(argv(*arguments), capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert "Traceback" not in done.stderr
    last = done.stderr.splitlines()[-1]
    assert last.startswith("scenegaze: error: ")
    return last


def output(*arguments):
    """Every record of a `run`, as a dictionary."""
    return [json.loads(line) for line in command("run", *arguments).stdout.splitlines()]


def records(*arguments):
    return [msgspec.convert(r, Frame) for r in output(*arguments) if r["type"] == "frame"]


def predictions(archive, bundle, *flags):
    text = command("predict", archive, "--bundle", bundle, *flags).stdout
    return np.genfromtxt(io.StringIO(text), delimiter=",", names=True)


def mean_error(archive, bundle, *flags):
    return np.abs(
        wrap_deg(predictions(archive, bundle, *flags)["yaw_deg"] - np.load(archive)["gaze"])
    ).mean()


def write_video(path, frames, fps=10):
    frames = [frame.copy() for frame in frames]
    writer = cv2.VideoWriter(
        str(path), cv2.VideoWriter.fourcc(*"mp4v"), fps, frames[0].shape[1::-1]
    )
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def cartoon_tracks(seed, people, frames=30, headings=(-180, 180)):
    """Discs of hair with a face that slides round them. Every third person stands."""
    rng, rows = np.random.default_rng(seed), []
    y, x = (np.indices((32, 32)) - 15.5) / 10
    azimuth = np.degrees(np.arcsin(x.clip(-1, 1)))
    for who in range(people):
        heading, speed = rng.uniform(*headings), 1.3 * (who % 3 > 0)
        hair, wall = rng.uniform(10, 70, 3), rng.uniform(60, 200, 3)
        gaze, facing = rng.normal(0, 25), heading if speed else rng.uniform(-180, 180)
        for k in range(frames):
            gaze = 0.9 * gaze + rng.normal(0, 11)
            skin = np.cos(np.radians(azimuth - facing - gaze))[..., None] * 0.5 + 0.5
            head = np.where((np.hypot(x, y) < 1)[..., None], hair + skin**2 * (90, 110, 170), wall)
            crop = (head + rng.normal(0, 8, head.shape)).clip(0, 255).astype(np.uint8)
            velocity = speed * np.array([np.sin(np.radians(heading)), -np.cos(np.radians(heading))])
            rows.append((who, who + k / 10, velocity, crop, wrap_deg(facing + gaze)))
    names = "track", "t", "velocity", "heads", "gaze"
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def random_bundle(motion, seed=0, trees=6, depth=3):
    """Every factor says something, and nothing blurs."""
    rng, leaves = np.random.default_rng(seed), trees << depth
    forest = Forest(
        random_tests(rng, (trees, depth)),
        np.full(leaves, depth, np.uint8),
        rng.integers(0, 256, (leaves, 32), np.uint8),
        "logit",
        0.008,
    )
    tables = [0.1, 0.3], rng.uniform(0.3, 3, (2, trees + 1)), [0.15, 0.3], np.eye(32)[[0, 0]]
    chain = ChainModel(motion, *(np.array(table, np.float32) for table in tables))
    return Bundle(forest, chain, Training("joint", seed, 0, 0, 0))
