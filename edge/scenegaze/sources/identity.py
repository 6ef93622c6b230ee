"""Knows stored footage by its content, whatever it is called and whenever it was copied."""

import hashlib
from pathlib import Path

_BLOCKS, _BLOCK_BYTES = 16, 1 << 16
_FILES = 64


def footage_id(path: Path) -> str:
    """Of a video or a folder. Only a sample is read, so a day of footage takes no longer."""
    files = [path]
    if path.is_dir():
        files = sorted(p for p in path.iterdir() if p.is_file() and not p.name.startswith("."))
    digest = hashlib.sha256(str(len(files)).encode())
    for file in files[:: len(files) // _FILES + 1]:
        size = file.stat().st_size
        digest.update(str(size).encode())
        with file.open("rb") as data:
            for start in range(0, size, max(size // _BLOCKS, _BLOCK_BYTES)):
                data.seek(start)
                digest.update(data.read(_BLOCK_BYTES))
    return digest.hexdigest()[:16]
