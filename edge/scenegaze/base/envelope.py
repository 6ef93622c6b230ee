"""What is round a bundle or a fine model on disk: its format, its version and a digest."""

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.packing import pack, unpack

MAX_BYTES = 64 << 20


class Format(NamedTuple):
    name: str
    newest: int
    kind: type  # of the body


class _Label(msgspec.Struct):
    """The two keys that every version has."""

    format: str
    version: int


class _Envelope(_Label):
    sha256: bytes
    body: bytes


def short_digest(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:12]


def seal(path: Path, name: str, version: int, body: bytes) -> None:
    write_atomically(path, pack(_Envelope(name, version, hashlib.sha256(body).digest(), body)))


def unseal(path: Path, *formats: Format) -> Any:
    """Raises ScenegazeError, naming the file, if it is damaged, oversized or too new."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        require(size <= MAX_BYTES, f"{path} is over {MAX_BYTES >> 20} MB, so is not a bundle")
        data = file.read(size)
    try:
        label = unpack(data, _Label)
        known = {form.name: form for form in formats}
        require(label.format in known, "it is another kind of file")
        _, newest, kind = known[label.format]
        if label.version <= newest:
            envelope = unpack(data, _Envelope)
            require(label.version >= 1, f"there is no version {label.version}")
            digest = hashlib.sha256(envelope.body).digest()
            require(digest == envelope.sha256, "its digest does not match")
            return unpack(envelope.body, kind)
    except ScenegazeError as error:
        raise ScenegazeError(
            f"{path} is damaged or not a bundle ({error}); copy or train it again"
        ) from None
    raise ScenegazeError(
        f"{path} is a version {label.version} bundle, newer than the version {newest} that "
        "this release reads; upgrade scenegaze"
    )
