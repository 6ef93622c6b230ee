"""The workstation's side of `push`: which bundle goes to which camera."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.fleet import messages
from scenegaze.fleet.board.fitting import Fit, fit, view_of
from scenegaze.fleet.known_answers import Answers, answer
from scenegaze.fleet.messages import Camera, Result, Sight
from scenegaze.fleet.remote.hosts import Job, each
from scenegaze.fleet.remote.link import Link, LinkError
from scenegaze.formats.bundle import load_model
from scenegaze.view.fingerprint import View

_SUFFIX = ".gaze"


@dataclass(frozen=True, eq=False)
class _Offer:
    path: Path
    data: bytes
    view: View | None
    answers: Answers

    @classmethod
    def load(cls, path: Path) -> "_Offer":
        bundle = load_model(path)
        return cls(path, path.read_bytes(), view_of(bundle), answer(bundle))

    def fit(self, sight: Sight) -> Fit | None:
        try:
            return fit(self.view, sight)
        except ScenegazeError:
            return None

    def send(self, link: Link, camera: Camera) -> Result:
        result = link.ask(messages.Install(camera.config, self.data, self.answers), Result)
        result.message = f"{self.path.name}: {result.message}"
        return result


def pushing(path: Path) -> Job:
    """Every bundle is checked here, before any board is touched."""
    if not path.is_dir():
        offer = _Offer.load(path)
        return lambda link, cameras: _push_one(offer, link, cameras)
    files = [p for p in sorted(path.iterdir()) if p.suffix.lower() == _SUFFIX and p.name[0] != "."]
    require(files, f"{path} holds no bundles; their names end in {_SUFFIX}")
    offers = [_Offer.load(file) for file in files]

    def job(link: Link, cameras: list[Camera]) -> Iterator[Result]:
        alone = len(cameras) == 1
        yield from each(lambda _, c: _choose(offers, link, c, alone).send(link, c))(link, cameras)

    return job


def _push_one(offer: _Offer, link: Link, cameras: list[Camera]) -> Iterator[Result]:
    """On a board with several cameras, it goes to those that are known to be its own."""
    if len(cameras) > 1:
        own = [camera for camera in cameras if _is_own(offer, link, camera)]
        require(
            own,
            f"{offer.path.name} is not known to be for any of its cameras; give --camera with one "
            f"of {', '.join(repr(camera.name) for camera in cameras)}",
        )
        cameras = own
    yield from each(offer.send)(link, cameras)


def _is_own(offer: _Offer, link: Link, camera: Camera) -> bool:
    try:
        return bool(offer.fit(link.ask(messages.Look(camera.config), Sight)))
    except LinkError:
        raise
    except (ScenegazeError, OSError):  # a neighbour's broken config is no reason to stop
        return False


def _choose(offers: list[_Offer], link: Link, camera: Camera, alone: bool) -> _Offer:
    """Of the bundles that the camera would take, one that is named for it, or else the best fit."""
    sight = link.ask(messages.Look(camera.config), Sight)
    names = {camera.name.lower(), Path(camera.config).stem.lower()}
    host = (link.host or "").rpartition("@")[2].lower()
    ranks = {}
    for offer in offers:
        if (how := offer.fit(sight)) is not None:
            stem = offer.path.stem.lower()
            ranks[offer] = stem in names or (stem == host and bool(alone or how)), how
    best = max(ranks.values(), default=(False, Fit.UNKNOWN))
    require(
        any(best),
        f"no bundle in {offers[0].path.parent} is for this camera; train one on its recordings, or "
        f"name one that has no view {camera.name}{_SUFFIX}",
    )
    chosen = {offer.data: offer for offer, rank in ranks.items() if rank == best}
    require(
        len(chosen) == 1,
        f"{' and '.join(offer.path.name for offer in chosen.values())} fit it equally; keep one in "
        "the folder, or push that file",
    )
    return chosen.popitem()[1]
