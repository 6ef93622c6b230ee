"""What `pull` has copied from one installation, so that what the user deletes stays deleted."""

from pathlib import Path

from msgspec import Struct

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import ScenegazeError
from scenegaze.base.packing import pack, unpack


class Copied(Struct):
    copy: str  # the file's name on the workstation
    size: int  # how much of the board's file has been copied
    digest: bytes  # its `prefix_digest`


class Ledger:
    """`entries` go by the board's names for its files. The ledger lies beside the camera's folder,
    so that it outlasts the folder."""

    def __init__(self, out: Path, origin: str) -> None:
        self._path = out / f".pulled-{origin}"
        self._saved = self._path.read_bytes() if self._path.exists() else pack({})
        try:
            self.entries = unpack(self._saved, dict[str, Copied])
        except ScenegazeError:
            raise ScenegazeError(
                f"{self._path} is damaged; delete it, and all that is on the board is copied"
            ) from None

    def save(self) -> None:
        if (data := pack(self.entries)) != self._saved:
            write_atomically(self._path, data, private=True)
            self._saved = data
