"""What one connection to a camera gives."""

import math
from collections.abc import Generator
from typing import NamedTuple

from scenegaze.sources.source import Take


class Sent(NamedTuple):
    """A frame as it arrives."""

    take: Take
    stamp: float | None = None  # the camera's own time, if it keeps one
    is_key: bool = True  # it was coded from nothing, so it shows the sensor's noise afresh
    waited_s: float = math.inf  # for how long there was nothing to read before it


# None says that the camera is there but has no new picture. A feed ends only by raising.
Feed = Generator[Sent | None, None, None]
