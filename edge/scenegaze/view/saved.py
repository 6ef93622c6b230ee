"""What a daemon remembers of its camera's view, over restarts."""

import hashlib
import logging
from pathlib import Path

import msgspec

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import ScenegazeError
from scenegaze.base.packing import pack, unpack
from scenegaze.view.fingerprint import View

log = logging.getLogger(__name__)

_BUNDLES = 16  # whose views are remembered


def _key(view: View) -> str:
    return hashlib.sha256(view.fingerprint.tobytes()).hexdigest()[:12]


def _flag(path: Path) -> Path:
    """An empty file that also says "moved", because it can be made on a full disk."""
    return path.with_suffix(".moved")


class KnownView(msgspec.Struct):
    """views: the view as it was confirmed or first seen, then as it looks lately.
    own: the views of bundles that were seen to be of this place, however it has changed since.
    borrowed: those of bundles from elsewhere that the user has allowed here.
    brightness: of the picture by day, so that a restart at night knows that the lights are off.
    """

    views: list[View] = []
    moved: bool = False
    own: list[str] = []
    borrowed: list[str] = []
    brightness: float = 0.0

    @classmethod
    def load(cls, path: Path | None) -> "KnownView":
        if path is None:
            return cls()
        try:
            known = unpack(path.read_bytes(), cls) if path.exists() else cls()
        except ScenegazeError:
            log.warning("%s is damaged, so the view must be confirmed again", path)
            return cls(moved=True)
        known.moved |= _flag(path).exists()
        return known

    def save(self, path: Path | None) -> None:
        if path is None:
            return
        try:
            if self.moved:
                _flag(path).touch()
            else:
                _flag(path).unlink(missing_ok=True)
            write_atomically(path, pack(self))
        except OSError as error:
            log.warning("the camera's view could not be saved in %s: %s", path, error.strerror)

    def is_own(self, view: View) -> bool:
        return _key(view) in self.own or any(view.shows(known) for known in self.views)

    def is_borrowed(self, view: View) -> bool:
        return _key(view) in self.borrowed

    def adopt(self, view: View) -> bool:
        """Notes a bundle that is running. Returns whether that is news."""
        if _key(view) in self.own + self.borrowed:
            return False
        kept = self.own if self.is_own(view) else self.borrowed
        kept[:] = *kept[-_BUNDLES:], _key(view)
        return True
