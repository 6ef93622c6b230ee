"""Ways to damage a file: blindly, or through its msgpack so that the damage still parses."""

import math
from collections.abc import Iterator
from random import Random
from typing import Any

import msgspec
import numpy as np

_INTEGERS = [
    0,
    1,
    -1,
    2,
    31,
    32,
    33,
    255,
    256,
    1000,
    2**15,
    2**16,
    2**31,
    2**32,
    2**63 - 1,
    -(2**63),
]
_FLOATS = [
    0.0,
    -1.0,
    1e-3,
    0.5,
    1e3,
    9e5,
    1e-38,
    3e38,
    1e-308,
    1e308,
    math.inf,
    -math.inf,
    math.nan,
]
_OTHERS = [None, True, "", "mean", "logit", "\0", "x" * 5000, b"", b"\xff" * 9, [], [[]], {}]
_DTYPES = ["|b1", "|u1", "|i1", "<i2", "<i4", "<i8", "<f4", "<f8", "|O", "<U9"]
_LENGTHS = [
    b"\xc6\xff\xff\xff\xff",
    b"\xdd\x7f\xff\xff\xff",
    b"\xdf\x0f\xff\xff\xff",
    b"\x91" * 5000,
]


def mutate_bytes(data: bytes, rng: Random) -> bytes:
    out = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        # Most of a file is plain numbers, and its structure is near the ends.
        near = min(len(out), int(rng.expovariate(1 / 150)))
        at = rng.choice([near, len(out) - near, rng.randint(0, len(out))])
        span = rng.choice([1, 2, 4, 19, 300])
        match rng.randrange(7):
            case 0 | 1:
                out[at : at + 1] = bytes(byte ^ 1 << rng.randrange(8) for byte in out[at : at + 1])
            case 2:
                out[at : at + span] = rng.choice([rng.randbytes(span), b"\xff" * span, bytes(span)])
            case 3:
                del out[at : at + span]
            case 4:
                out[at:at] = out[near : near + span]
            case 5:
                out[at : at + 5] = rng.choice(_LENGTHS)
            case _:
                del out[at:]
    return bytes(out)


def mutate_msgpack(data: bytes, rng: Random) -> bytes:
    if rng.random() < 0.15:
        return mutate_bytes(data, rng)
    tree = msgspec.msgpack.decode(data)
    places = list(_places(tree))
    for parent, key in rng.sample(places, min(len(places), rng.choice([1, 1, 1, 2, 3]))):
        parent[key] = _mutated(parent[key], rng)
    return msgspec.msgpack.encode(tree)


def _is_array(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"dtype", "shape", "data"}


def _places(node: Any) -> Iterator[tuple[Any, Any]]:
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list) and not _is_array(value):
            yield from _places(value)


def _mutated(value: Any, rng: Random) -> Any:
    if rng.random() < 0.08:
        return rng.choice(_OTHERS + _INTEGERS + _FLOATS)
    if _is_array(value):
        return _mutated_array(value, rng)
    if isinstance(value, bytes):
        return _mutated_jpeg(value, rng) if rng.random() < 0.3 else mutate_bytes(value, rng)
    if isinstance(value, float):
        return rng.choice([*_FLOATS, -value, value * rng.lognormvariate(0, 1)])
    if isinstance(value, int):
        return rng.choice([*_INTEGERS, value // 2, value + 1, value - 1])
    if isinstance(value, dict):
        dropped = rng.choice([*value, None])
        return {key: item for key, item in value.items() if key != dropped}
    if isinstance(value, list):
        return rng.choice([value[1:], value[::-1], value + value[:1]])
    return rng.choice(_OTHERS)


def _mutated_jpeg(jpeg: bytes, rng: Random) -> bytes:
    """Gives it another size, and may leave the true one in a comment for a careless check."""
    at = jpeg.find(b"\xff\xc0")
    comment = rng.choice([b"", b"\xff\xfe\x00\x0b" + jpeg[at : at + 9]])
    size = b"".join(rng.choice([0, 1, 64, 128, 30000]).to_bytes(2, "big") for _ in range(2))
    return jpeg[:2] + comment + jpeg[2 : at + 5] + size + jpeg[at + 9 :]


def _mutated_array(fields: dict[str, Any], rng: Random) -> dict[str, Any]:
    array = np.frombuffer(fields["data"], fields["dtype"]).reshape(fields["shape"]).copy()
    way = rng.randrange(10)
    if way == 0:
        return fields | {"dtype": rng.choice(_DTYPES)}
    if way == 1 or not array.size:
        return fields | {"shape": [rng.choice([n, n, *_INTEGERS]) for n in fields["shape"]]}
    if way == 2 and array.ndim:  # whole and consistent, but of another size than its fellows
        axis = rng.randrange(array.ndim)
        length = rng.choice([0, 1, array.shape[axis] - 1, array.shape[axis] + 1])
        array = array.take(np.arange(length), axis, mode="wrap")
    elif way == 3:
        array = array.ravel()[::-1].reshape(array.shape)
    else:
        flat = array.reshape(-1)
        ends = [flat.max().item() + 1, flat.min().item() - 1, flat[rng.randrange(flat.size)].item()]
        new = rng.choice((_FLOATS if array.dtype.kind == "f" else _INTEGERS) + 3 * ends)
        where = rng.choice([0, -1, rng.randrange(flat.size), rng.randrange(flat.size), slice(None)])
        with np.errstate(all="ignore"):
            flat[where] = np.array(new).astype(array.dtype)
    return fields | {"shape": list(array.shape), "data": array.tobytes()}
