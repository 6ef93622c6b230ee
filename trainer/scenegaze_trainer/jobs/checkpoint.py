"""A private folder beside the bundle, from which an interrupted training resumes."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.locks import claimed
from scenegaze.base.packing import pack, unpack

log = logging.getLogger(__name__)

T = TypeVar("T")
_MARK = "scenegaze-work"


@dataclass(frozen=True)
class Checkpoints:
    folder: Path
    key: str

    def stage(self, name: str, kind: Any, compute: Callable[[], T]) -> T:
        """`kind` is the type that `compute` returns."""
        path = self.folder / f"{name}-{self.key}"
        if path.exists():
            log.info("resuming: %s was finished before", name)
            return unpack(path.read_bytes(), kind)
        result = compute()
        write_atomically(path, pack(result))
        return result


def checkpoints(folder: Path, settings: object) -> Checkpoints:
    """Stages that were saved under other `settings`, which include the data, are not reused."""
    return Checkpoints(folder, hashlib.sha256(pack(settings)).hexdigest()[:16])


@contextmanager
def work_folder(bundle: Path) -> Iterator[Path]:
    """Removed when training ends or is refused, and kept once it has been interrupted."""
    folder = bundle.resolve().with_name(bundle.name + ".work")
    ours = not folder.exists() or (folder / _MARK).exists() or not any(folder.iterdir())
    require(ours, f"{folder} is in the way; move it, or give the bundle another name")
    resumed = folder.exists()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    (folder / _MARK).touch()
    with claimed(folder) as alone:
        require(alone, f"another command is writing {bundle}; wait for it, or give another name")
        try:
            yield folder
        except ScenegazeError:
            if not resumed:
                shutil.rmtree(folder)
            raise
        shutil.rmtree(folder)
