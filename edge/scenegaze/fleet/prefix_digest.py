"""Tells whether one file begins with another, without reading or sending either whole."""

import hashlib
from io import BufferedIOBase

_END_BYTES = 4096


def prefix_digest(file: BufferedIOBase, length: int) -> bytes:
    """A digest of both ends of the first `length` bytes. It leaves the file's position at `length`.
    The start names the run that wrote the file, and the end is what a power cut damages."""
    file.seek(0)
    start = file.read(min(length, _END_BYTES))
    at = file.seek(max(len(start), length - _END_BYTES))
    return hashlib.blake2s(start + file.read(length - at), digest_size=16).digest()
