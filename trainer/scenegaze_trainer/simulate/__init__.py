"""A simulated street with known gaze, for the demo and the tests.

Nothing here imports `scenegaze`: a mistake in the product's geometry must not cancel out
against the same mistake in the scene that checks it.
"""

from .shop import HardShop
from .shop_front import ShopFront
from .shoppers import Shoppers
from .street import Street, Truth

__all__ = ["HardShop", "ShopFront", "Shoppers", "Street", "Truth"]
