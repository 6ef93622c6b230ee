"""Typed msgpack with little-endian arrays, shared by bundles and recordings."""

from typing import Any, Literal, TypeVar

import msgspec
import numpy as np

from scenegaze.base.errors import ScenegazeError

T = TypeVar("T")


class _Array(msgspec.Struct):
    dtype: Literal["|b1", "|u1", "|i1", "<i2", "<i8", "<f2", "<f4", "<f8"]
    shape: list[int]
    data: bytes


def _pack_array(array: np.ndarray) -> _Array:
    little = array.astype(array.dtype.newbyteorder("<"), copy=False)
    return _Array(little.dtype.str, list(little.shape), little.tobytes())  # type: ignore[arg-type]


def _unpack_array(_: type, fields: Any) -> np.ndarray:
    array = msgspec.convert(fields, _Array)
    return np.frombuffer(array.data, array.dtype).reshape(array.shape)


def pack(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_pack_array)


def unpack(data: bytes, kind: type[T]) -> T:
    """Decodes a `kind` and runs its checks. Arrays come back read-only."""
    try:
        return msgspec.msgpack.decode(data, type=kind, dec_hook=_unpack_array)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ScenegazeError(str(error)) from None
