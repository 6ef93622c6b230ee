"""Typed msgpack with little-endian arrays, shared by bundles and recordings."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np

from scenegaze.errors import ScenegazeError

T = TypeVar("T")


class _Array(msgspec.Struct):
    dtype: Literal["|b1", "|u1", "|i1", "<i2", "<i8", "<f4", "<f8"]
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


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(
    path: Path,
    data: bytes,
    private: bool = False,
    before_rename: Callable[[Path], None] | None = None,
) -> None:
    """After a crash or a full disk, `path` holds either what it did before or all of `data`.
    `before_rename` is given the finished file, and may change its mode or raise to give up."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A folder for the temporary file, so that the file itself gets the user's usual permissions.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        partial = Path(folder, path.name)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if private:
            partial.chmod(0o600)
        if before_rename:
            before_rename(partial)
        partial.replace(path)
    sync_folder(path.parent)
