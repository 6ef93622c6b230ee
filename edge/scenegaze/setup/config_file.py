"""The config on disk: its shapes for the page, and the page's shapes saved into it."""

import codecs
import hashlib
import os
import stat
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.redaction import redact
from scenegaze.config.address import is_live
from scenegaze.config.loading import convert
from scenegaze.config.schema import Config, load_config, parse_config
from scenegaze.config.shapes import Mask, Target, Zone
from scenegaze.local_page.server import ConflictError
from scenegaze.setup.toml_edit import Edit, rewrite

KINDS: dict[str, type[msgspec.Struct]] = {"target": Target, "zone": Zone, "mask": Mask}


class Drawing(msgspec.Struct):
    """All that the page is told of a config. A shape's `index` is its place in the file, and
    `version` names the shapes that the file then held. The page adds `corners`, as in `Edit`."""

    version: str
    target: list[dict[str, Any]]
    zone: list[dict[str, Any]]
    mask: list[dict[str, Any]]

    @classmethod
    def of(cls, config: Config) -> "Drawing":
        shapes = [
            [{"index": k, **msgspec.structs.asdict(s)} for k, s in enumerate(getattr(config, kind))]
            for kind in KINDS
        ]
        return cls(hashlib.sha256(msgspec.json.encode(shapes)).hexdigest()[:16], *shapes)

    def edits(self, kind: str) -> list[Edit]:
        edits: list[Edit] = []
        for number, shape in enumerate(getattr(self, kind), 1):
            name = f"{kind} {shape.get('name') or number!r}"
            require(kind == "mask" or shape.get("name"), f"{name} has no name; give it one")
            place = convert(shape, _Place, name)
            edits.append(Edit(place.index, convert(shape, KINDS[kind], name), place.corners))
        return edits


class _Place(msgspec.Struct):
    index: int | None = None
    corners: list[int | None] | None = None


class ConfigFile:
    """If there is no file yet, the first save makes one that names `source`."""

    def __init__(self, path: Path, source: str | None = None) -> None:
        self.path, self._lock = path, threading.Lock()
        if source and not is_live(source):
            whole, folder = Path(source).absolute(), path.absolute().parent
            source = str(whole.relative_to(folder) if whole.is_relative_to(folder) else whole)
            source = f"./{source}" if is_live(source) else source
        self._first_text = tomlkit.dumps({"source": source} if source else {})

    def load(self) -> Config:
        if self.path.exists():
            return load_config(self.path, {})
        return parse_config(self._first_text, self.path, {})

    def _bytes(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def save(self, drawing: Drawing) -> Config:
        """Other settings that were edited meanwhile are kept. Edited shapes are a refusal."""
        with self._lock:
            before = self._bytes()
            old, wanted = self.load(), {}
            if Drawing.of(old).version != drawing.version:
                raise self._edited()
            text = self._first_text if before is None else before.decode("utf-8-sig")
            for kind in KINDS:
                edits = drawing.edits(kind)
                text = rewrite(text, kind, getattr(old, kind), edits)
                wanted[kind] = tuple(edit.shape for edit in edits)
            new = parse_config(text.replace("\r\n", "\n").replace("\r", "\n"), self.path, {})
            require(
                new == msgspec.structs.replace(old, **wanted),
                f"{self.path} has a layout that setup cannot keep; edit it there",
            )
            mark = codecs.BOM_UTF8 * (before or b"").startswith(codecs.BOM_UTF8)
            if mark + text.encode() != before:
                self._write(mark + text.encode(), before)
            return new

    def _edited(self) -> ConflictError:
        return ConflictError(f"{self.path} was edited meanwhile, so nothing was saved")

    def _write(self, data: bytes, before: bytes | None) -> None:
        real = self.path.resolve()

        def before_rename(partial: Path) -> None:
            if self._bytes() != before:
                raise self._edited()
            if before is not None:
                status = real.stat()
                os.chown(partial, -1, status.st_gid)
                with suppress(PermissionError):  # only root may give a file away
                    os.chown(partial, status.st_uid, -1)
                partial.chmod(stat.S_IMODE(status.st_mode))

        closed = f"this user may not replace {real}; run setup as its owner, or one of its group"
        require(before is None or os.access(real, os.W_OK), closed)
        try:
            has_password = redact(self._first_text) != self._first_text
            write_atomically(real, data, has_password, before_rename)
        except PermissionError:
            raise ScenegazeError(closed) from None
