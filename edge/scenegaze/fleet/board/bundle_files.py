"""A camera's bundle files, changed so that a kill or a full disk at any point leaves a good one.

    BUNDLE            what the daemon runs
    BUNDLE.previous   the last good one before it
    BUNDLE.undo       during a trial, what BUNDLE was; empty if there was none
    BUNDLE.new        being written

A trial ends with one rename of `.undo`, which takes no space. Whoever finds an `.undo` that has
been left behind puts it back. The names are fixed, so kills leave no more than these.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scenegaze.base.atomic_file import sync_folder
from scenegaze.base.errors import ScenegazeError
from scenegaze.config import paths
from scenegaze.fine.model import FineModel
from scenegaze.formats.bundle import Bundle, load_model


def load_if_good(path: Path | None) -> Bundle | FineModel | None:
    try:
        return load_model(path) if path else None
    except (ScenegazeError, FileNotFoundError):
        return None


def id_of(path: Path | None) -> str | None:
    bundle = load_if_good(path)
    return bundle.id if bundle else None


class BundleFiles:
    """Change them only while `locked(self.folder)`."""

    def __init__(self, current: Path) -> None:
        self.folder, self.current = current.parent, current
        self.previous = paths.previous_path(current)
        self.undo = paths.undo_path(current)
        self._new = current.with_name(f"{current.name}.new")

    def verify(self, data: bytes) -> Bundle | FineModel:
        """Loads a bundle from this disk, as the daemon will."""
        try:
            self._stage(data)
            return load_model(self._new)
        finally:
            self._new.unlink(missing_ok=True)

    @contextmanager
    def trial(self, bundle: bytes | Path, keep_old: bool) -> Iterator[None]:
        """Puts `bundle` in place, for good unless the block raises. With `keep_old`, the one that
        it replaces then becomes the previous one."""
        try:
            self._stage(self.current if self.current.exists() else b"")
            self._rename(self._new, self.undo)
            self._stage(bundle)
            self._rename(self._new, self.current)
            yield
        except BaseException:
            self.recover()
            raise
        if keep_old:
            self._rename(self.undo, self.previous)
        else:
            self.undo.unlink()
            sync_folder(self.folder)

    def recover(self) -> bool:
        """Ends a trial that has failed or been cut off. Returns whether the bundle changed."""
        self._new.unlink(missing_ok=True)
        if not self.undo.exists():
            return False
        old = self.undo.read_bytes()
        changed = old != (self.current.read_bytes() if self.current.exists() else b"")
        if changed and old:
            self._rename(self.undo, self.current)
        else:
            if changed:
                self.current.unlink()
            self.undo.unlink()
            sync_folder(self.folder)
        return changed

    def _stage(self, source: bytes | Path) -> None:
        data = source if isinstance(source, bytes) else source.read_bytes()
        try:
            with self._new.open("xb") as file:
                # The service is another user, so the login's umask must not shut it out.
                os.fchmod(file.fileno(), 0o664 if paths.is_shared(self.folder) else 0o644)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            error.filename = str(self.folder)
            if isinstance(source, bytes):
                raise
            self._new.unlink(missing_ok=True)
            try:
                os.link(source, self._new)  # takes no space, so that a full disk can roll back
            except OSError:
                raise error from None

    def _rename(self, source: Path, target: Path) -> None:
        source.replace(target)
        source.unlink(missing_ok=True)  # rename leaves both names if they are links to one file
        sync_folder(self.folder)
