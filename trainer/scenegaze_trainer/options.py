"""What a user can ask of `train`."""

from dataclasses import dataclass, field
from pathlib import Path

from scenegaze.coarse.priors import Priors
from scenegaze.config.schema import Config


@dataclass(frozen=True)
class Options:
    """`config` says how videos are read and what is known of the camera."""

    config: Config = field(default_factory=Config)
    recipe: str = "joint"
    seed: int = 0
    priors: Priors = field(default_factory=Priors.load)
    update: Path | None = None
    tests_from: Path | None = None
    scheduler: str | None = None
    report: Path | None = None
    labels: Path | None = None
    teachers: bool = True  # if they are installed
    force: bool = False
