"""What the product made of some footage. An audit draws its sample from this."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from scenegaze.formats.answers import HeadPlace
from scenegaze.records import Frame, Visit

FRAME_GAP_S = 0.19  # frames are kept at about 5 a second, which shows a look of a second well


@dataclass(eq=False)
class Stretch:
    """Unbroken footage, within which an id is one person's. `frames` are some of its frames, in
    order, and `visits` only those that began within it."""

    frames: list[Frame] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)

    def wants(self, record: Frame) -> bool:
        return not self.frames or record.t - self.frames[-1].t >= FRAME_GAP_S


@dataclass(frozen=True, eq=False)
class Watched:
    """`pictures` gives the picture of each of some frames, which must be in order. It may be
    smaller than `size`, and is good until the next. `trained_on` are the labelled heads in this
    footage that the bundle was trained on."""

    footage: str
    size: tuple[int, int]
    stretches: Sequence[Stretch]
    pictures: Callable[[Sequence[Frame]], Iterator[np.ndarray]]
    trained_on: Sequence[HeadPlace] = ()

    @property
    def frames(self) -> list[Frame]:
        return [record for stretch in self.stretches for record in stretch.frames]

    @property
    def seconds(self) -> float:
        return sum(s.frames[-1].t - s.frames[0].t for s in self.stretches if s.frames)
