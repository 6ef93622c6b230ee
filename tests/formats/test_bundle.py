import hashlib

import msgpack
import numpy as np
import pytest

from builders import random_bundle
from scenegaze import Bundle, GazeEstimator, ScenegazeError
from scenegaze.formats.bundle import MAX_BYTES, VERSION


@pytest.fixture
def path(motion, tmp_path):
    random_bundle(motion).save(tmp_path / "shop.gaze")
    return tmp_path / "shop.gaze"


def test_round_trip_is_plain_little_endian_msgpack(motion, path):
    assert Bundle.load(path).id == random_bundle(motion).id
    outer = msgpack.unpackb(path.read_bytes())
    assert (outer["format"], outer["version"]) == ("scenegaze-bundle", 1)
    assert outer["sha256"] == hashlib.sha256(outer["body"]).digest()
    tests = msgpack.unpackb(outer["body"])["forest"]["tests"]
    assert (tests["dtype"], tests["shape"]) == ("<i2", [6, 3, 4])
    assert [p.name for p in path.parent.iterdir()] == ["shop.gaze"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-100], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:], "digest"),
        (
            lambda data: msgpack.packb({"format": "scenegaze-bundle", "version": VERSION + 1}),
            "newer",
        ),
        (lambda data: msgpack.packb({"format": "other", "version": 1}), "not a bundle"),
        (lambda data: bytes(MAX_BYTES + 1), "over 64 MB"),
    ],
)
def test_bad_files_are_refused_by_name(path, damage, cause):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ScenegazeError, match=rf"shop\.gaze .*{cause}"):
        Bundle.load(path)


def test_mutations_behind_a_good_digest_are_refused_or_harmless(path):
    outer, rng = msgpack.unpackb(path.read_bytes()), np.random.default_rng(0)
    body, refused = outer["body"], 0
    structure = [
        i + k for i in range(len(body)) if body.startswith(b"shape", i) for k in range(-20, 40)
    ]
    heads = rng.integers(0, 256, (2, 32, 32, 3), np.uint8)
    for _ in range(600):
        changed = bytearray(body)
        changed[rng.choice(structure) if rng.random() < 0.7 else rng.integers(300)] = rng.integers(
            256
        )
        path.write_bytes(
            msgpack.packb(outer | {"body": changed, "sha256": hashlib.sha256(changed).digest()})
        )
        try:
            estimator = GazeEstimator(Bundle.load(path), 0)
        except ScenegazeError:
            refused += 1
            continue
        for t in (0, 0.1, 2.9):
            assert np.isfinite(estimator.update(t, [1, 2], heads, np.eye(2)).yaw_deg).all()
    assert 200 < refused < 600
