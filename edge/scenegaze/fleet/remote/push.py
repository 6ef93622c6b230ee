"""The workstation's side of `push`: which bundle goes to which camera."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.fleet import messages
from scenegaze.fleet.board.description import view_of
from scenegaze.fleet.known_answers import KnownAnswers, answer
from scenegaze.fleet.messages import CameraEntry, Description, Result
from scenegaze.fleet.remote.hosts import Job, for_each_camera
from scenegaze.fleet.remote.link import Link, LinkError
from scenegaze.formats.bundle import load_model
from scenegaze.view.bundle_match import Evidence, require_match
from scenegaze.view.fingerprint import View

_SUFFIX = ".gaze"


@dataclass(frozen=True, eq=False)
class _Candidate:
    path: Path
    data: bytes
    view: View | None
    answers: KnownAnswers

    @classmethod
    def load(cls, path: Path) -> "_Candidate":
        bundle = load_model(path)
        return cls(path, path.read_bytes(), view_of(bundle), answer(bundle))

    def evidence(self, description: Description) -> Evidence | None:
        """None if it is not for that camera."""
        try:
            return require_match(self.view, description.facts())
        except ScenegazeError:
            return None

    def send(self, link: Link, camera: CameraEntry) -> Result:
        result = link.ask(messages.Install(camera.config, self.data, self.answers), Result)
        result.message = f"{self.path.name}: {result.message}"
        return result


def pushing(path: Path) -> Job:
    """Every bundle is checked here, before any board is touched."""
    if not path.is_dir():
        candidate = _Candidate.load(path)
        return lambda link, cameras: _push_one(candidate, link, cameras)
    files = [p for p in sorted(path.iterdir()) if p.suffix.lower() == _SUFFIX and p.name[0] != "."]
    require(files, f"{path} holds no bundles; their names end in {_SUFFIX}")
    candidates = [_Candidate.load(file) for file in files]

    def job(link: Link, cameras: list[CameraEntry]) -> Iterator[Result]:
        alone = len(cameras) == 1
        send = for_each_camera(lambda _, c: _choose(candidates, link, c, alone).send(link, c))
        yield from send(link, cameras)

    return job


def _push_one(candidate: _Candidate, link: Link, cameras: list[CameraEntry]) -> Iterator[Result]:
    """On a board with several cameras, it goes to those that are known to be its own."""
    if len(cameras) > 1:
        own = [camera for camera in cameras if _is_own(candidate, link, camera)]
        require(
            own,
            f"{candidate.path.name} is not known to be for any of its cameras; give --camera "
            f"with one of {', '.join(repr(camera.name) for camera in cameras)}",
        )
        cameras = own
    yield from for_each_camera(candidate.send)(link, cameras)


def _is_own(candidate: _Candidate, link: Link, camera: CameraEntry) -> bool:
    try:
        return bool(candidate.evidence(link.ask(messages.Describe(camera.config), Description)))
    except LinkError:
        raise
    except (ScenegazeError, OSError):  # a neighbour's broken config is no reason to stop
        return False


def _choose(
    candidates: list[_Candidate], link: Link, camera: CameraEntry, alone: bool
) -> _Candidate:
    """Of the bundles that the camera would take, one that is named for it, or else the best fit."""
    description = link.ask(messages.Describe(camera.config), Description)
    names = {camera.name.lower(), Path(camera.config).stem.lower()}
    host = (link.host or "").rpartition("@")[2].lower()
    ranks = {}
    for candidate in candidates:
        if (evidence := candidate.evidence(description)) is not None:
            stem = candidate.path.stem.lower()
            ranks[candidate] = stem in names or (stem == host and bool(alone or evidence)), evidence
    best = max(ranks.values(), default=(False, Evidence.NONE))
    require(
        any(best),
        f"no bundle in {candidates[0].path.parent} is for this camera; train one on its "
        f"recordings, or name one that has no view {camera.name}{_SUFFIX}",
    )
    chosen = {candidate.data: candidate for candidate, rank in ranks.items() if rank == best}
    tied = " and ".join(candidate.path.name for candidate in chosen.values())
    require(len(chosen) == 1, f"{tied} fit it equally; keep one in the folder, or push that file")
    return chosen.popitem()[1]
