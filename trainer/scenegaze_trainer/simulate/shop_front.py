"""The street as a shop sees it, from a camera above its own display."""

from types import MappingProxyType

import numpy as np

from .behaviour import crossing
from .furniture import Line, Stand
from .shoppers import Shoppers


class ShopFront(Shoppers):
    """The camera is placed as a shop would place it: those who look at the window turn their
    faces to it, and those who look at the poster their profiles."""

    displays = MappingProxyType(
        {
            "window": Line((0.4, 8.6), (-2.4, 8.6)),
            "poster": Line((3.5, 12.6), (3.6, 11.0)),
        }
    )
    stands = Stand(displays["poster"], 1.9), Stand(displays["window"], 0.5)
    quiet = 2.2  # the motion detector, which needs no download, merges people who overlap

    def _route(self, rng: np.random.Generator) -> np.ndarray:
        return crossing(rng, self._camera)
