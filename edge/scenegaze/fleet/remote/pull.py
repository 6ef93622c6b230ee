"""The workstation's side of `pull`: a folder for each camera, and what goes into it.

OUT/CAMERA@HOST/*.rec, *.frames  so that `train` takes the folder
OUT/CAMERA@HOST/events/*.jsonl   and `report` takes it, or OUT
OUT/CAMERA@HOST/.from-ID         the installation that the folder belongs to
OUT/.pulled-ID                   its `Ledger`
"""

import itertools
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import get_args

from scenegaze.base.atomic_file import sync_folder
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.locks import locked
from scenegaze.fleet import messages
from scenegaze.fleet.messages import REVISION, CameraEntry, FileKind, Listing, Result
from scenegaze.fleet.remote.copier import Copier
from scenegaze.fleet.remote.ledger import Ledger
from scenegaze.fleet.remote.link import Link


def pull(
    link: Link,
    camera: CameraEntry,
    out: Path,
    kinds: Collection[FileKind] = get_args(FileKind),
    again: bool = False,
) -> Result:
    """With `again`, files that were pulled before and then deleted here are copied too."""
    request = messages.ListFiles(camera.config, REVISION)
    listing = link.ask(request, Listing)
    folder = _folder_for(listing.origin, camera.name, link.host, out)
    added: Counter[str] = Counter()
    with locked(folder):
        ledger = Ledger(out, listing.origin)
        copier = Copier(link, camera, folder, ledger, listing.revision, again)
        try:
            # The open event file may be zipped under a new name while older ones are being copied.
            for _ in range(2):
                copier.missed = False
                for file in listing.files:
                    added[file.kind] += copier.copy(file) if file.kind in kinds else 0
                if not copier.missed:
                    break
                origin, listing = listing.origin, link.ask(request, Listing)
                require(listing.origin == origin, "it was reinstalled just now; pull again")
            copier.forget_all_but(listing.files)
        finally:
            ledger.save()
    if "events" in kinds and listing.revision >= 2 and not copier.missed:
        names = [file.name for file in listing.files if file.kind == "events"]
        # It only quietens a warning, so a card that has turned read-only does not fail the pull.
        with suppress(ScenegazeError, OSError):
            link.ask(messages.NotePulled(camera.config, names), bool)
    news = [f"{_amount(size)} of {kind}" for kind, size in added.items() if size]
    said = f"{' and '.join(news) or 'nothing new'} in {folder}"
    if copier.left_out:
        said += f"; left out {len(copier.left_out)} file(s) deleted here, which --again copies"
    if copier.needs_upgrade:
        said += "; upgrade the board to get only what it has added to them"
    return Result(True, said, folder=str(folder))


def _amount(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def _folder_for(origin: str, camera: str, host: str | None, out: Path) -> Path:
    """The one that already has this installation's files, even if it has been renamed."""
    label = f".from-{origin}"
    parts = [camera, host.rpartition("@")[2].removeprefix("ssh://")] if host else [camera]
    plain = (re.sub(r"[^\w.-]", "_", part).lstrip(".-") or "_" for part in parts)
    name = "@".join(part.encode()[:100].decode(errors="ignore") for part in plain)
    out.mkdir(parents=True, exist_ok=True)
    with locked(out):
        if known := sorted(out.glob(f"*/{label}")):
            return known[0].parent
        others = (out / f"{name}+{number}" for number in itertools.count(2))
        folder = next(filter(_is_free, itertools.chain([out / name], others)))
        folder.mkdir(0o700, exist_ok=True)
        folder.chmod(0o700)
        (folder / label).touch()
        sync_folder(folder)
        sync_folder(out)
    return folder


def _is_free(path: Path) -> bool:
    return not path.is_symlink() and not (path.exists() and (path.is_file() or any(path.iterdir())))
