"""The folder of results, and its ledger of the work that has been done."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.locks import claimed
from scenegaze.config.schema import Config
from scenegaze.formats.verdict import Seen
from scenegaze.sources.identity import footage_id
from scenegaze.sources.opening import open_stored

CONFIG_NAME, BUNDLE_NAME = "scene.toml", "scene.gaze"
_LEDGER_NAME = ".analysis.json"
_MOST_NAME_LETTERS = 100
_SAME_SHAPE = 0.02
ONE_CAMERA = "give each camera's view an --out folder of its own"


@dataclass(frozen=True)
class Video:
    path: Path
    id: str
    duration_s: float  # 0 if it is not known
    name: str  # with which its outputs' names begin


class Outputs(NamedTuple):
    """Of one video. All are in one folder."""

    records: Path
    table: Path
    overlay: Path | None


class Learning(Struct):
    """The last attempt to learn, and what it had."""

    footage: set[str]
    settings: str
    tools: set[str]
    problem: str = ""  # why it gave no bundle


class Count(Struct):
    """A video whose outputs are whole. `digest` is of all that they depend on."""

    digest: str
    seen: Seen
    has_overlay: bool


class Ledger(Struct):
    learning: Learning | None = None
    counts: dict[str, Count] = field(default_factory=dict)  # by the video's name


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.bundle, self.config = path, path / BUNDLE_NAME, path / CONFIG_NAME
        self.report, self.training_report = path / "report.html", path / "training.html"
        self._ledger_path, self.ledger = path / _LEDGER_NAME, Ledger()
        if self._ledger_path.exists():
            try:
                self.ledger = msgspec.json.decode(self._ledger_path.read_bytes(), type=Ledger)
            except msgspec.DecodeError:
                raise ScenegazeError(f"{self._ledger_path} is damaged; delete it") from None

    def save_ledger(self) -> None:
        write_atomically(self._ledger_path, msgspec.json.encode(self.ledger))

    def outputs(self, video: Video, overlay: bool = True) -> Outputs:
        endings = ".jsonl", ".csv", "-overlay.mp4"
        records, table, drawn = (self.path / (video.name + ending) for ending in endings)
        return Outputs(records, table, drawn if overlay else None)


@contextmanager
def private_folder(path: Path) -> Iterator[None]:
    """For this command alone. One that already holds files keeps its permissions: each file that
    shows people is its owner's alone anyway."""
    require(path.is_dir() or not path.exists(), f"{path} is a file; give --out a folder")
    path.mkdir(0o700, parents=True, exist_ok=True)
    if not any(path.iterdir()):
        path.chmod(0o700)
    with claimed(path) as alone:
        require(alone, f"another command is using {path}; wait for it, or give another folder")
        yield


def plain_name(path: Path) -> str:
    """A file's name without its ending, or a folder's, as text that any record can hold."""
    name = path.stem if path.is_file() else path.resolve().name
    return name.encode(errors="replace").decode()[:_MOST_NAME_LETTERS] or "unnamed"


def open_videos(paths: Sequence[Path], config: Config) -> list[Video]:
    """Refuses any that cannot be read, before the work starts. A copy counts once."""
    found: dict[str, tuple[Path, float]] = {}
    aspect = 0.0
    for path in paths:
        with closing(open_stored(msgspec.structs.replace(config, source=str(path)))) as source:
            found.setdefault(footage_id(path), (path, source.duration_s))
            height, width = next(iter(source))[1].shape[:2]
        aspect = aspect or width / height
        require(
            math.isclose(width / height, aspect, rel_tol=_SAME_SHAPE),
            f"{path} has pictures of another shape than {paths[0]}; {ONE_CAMERA}",
        )
    stems = {id: plain_name(path) for id, (path, _) in found.items()}
    folded = [stem.lower() for stem in stems.values()]  # as some disks ignore letter case
    return [
        Video(path, id, length_s, stems[id] + f"-{id[:6]}" * (folded.count(stems[id].lower()) > 1))
        for id, (path, length_s) in found.items()
    ]
