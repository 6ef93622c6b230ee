"""The empty square: a paved ground plane and a row of shop fronts, seen through the camera."""

import math

import cv2
import numpy as np

from .camera import Camera

# The shops stand at an angle to the camera, so that no path or line is special in the image.
_SKEW = math.radians(11)
WALL_ORIGIN = np.array([0.0, 18.6])
ALONG = np.array([math.cos(_SKEW), math.sin(_SKEW)])
OUTWARD = np.array([math.sin(_SKEW), -math.cos(_SKEW)])

_SHOPS = [  # name, wall, woodwork (BGR)
    ("FLOWERS", (196, 212, 224), (84, 104, 58)),
    ("BAKERY", (112, 134, 184), (62, 58, 142)),
    ("BOOKS", (168, 204, 222), (112, 76, 44)),
    ("COFFEE", (190, 188, 176), (48, 66, 92)),
    ("MARKET", (150, 172, 204), (108, 108, 40)),
]
_SHOP_M, _DOOR_M, _PX_PER_M = 4.8, 3.7, 100
DOORS = WALL_ORIGIN + np.outer((np.arange(-3, 3) * _SHOP_M + _DOOR_M), ALONG)

Colour = tuple[float, ...] | np.ndarray


def _fill(image: np.ndarray, x0: float, x1: float, y0: float, y1: float, colour: Colour) -> None:
    rows, columns = (slice(*(round(v * _PX_PER_M) for v in s)) for s in ((y0, y1), (x0, x1)))
    image[rows, columns] = np.clip(colour, 0, 255)


def _paving(rng: np.random.Generator) -> np.ndarray:
    """Rows are distance from the wall; columns run along it and repeat."""
    image = np.full((24 * _PX_PER_M, 24 * _PX_PER_M, 3), (132, 139, 145), np.uint8)
    for row in range(40):
        for column in range(-1, 30):
            x, y = (column + row % 2 / 2) * 0.8, row * 0.6
            band = row in (9, 16, 23)
            base = (140, 155, 180) if band else (172, 176, 178) if row < 4 else (160, 172, 182)
            colour = rng.normal(base, 0.8) + rng.normal(0, 3.5)
            _fill(image, max(x + 0.02, 0), max(x + 0.8, 0), y + 0.025, y + 0.6, colour)
    _fill(image, 0, 24, 2.2, 2.42, (196, 200, 202))  # the kerb, then its shaded face
    _fill(image, 0, 24, 2.42, 2.6, (112, 116, 120))
    for x, y in ((9.6, 8.4), (16.2, 4.2)):
        centre = round(x * _PX_PER_M), round(y * _PX_PER_M)
        for radius, grey in ((36, 104), (31, 128), (20, 112), (15, 128)):
            cv2.circle(image, centre, radius, (grey, grey + 2, grey + 5), -1, cv2.LINE_AA)
    shade = np.interp(np.arange(len(image)) / _PX_PER_M, [0, 0.4, 1.6], [0.62, 0.84, 1])
    return (image * shade[:, None, None].astype(np.float32)).astype(np.uint8)


def _shop(rng: np.random.Generator, name: str, wall: Colour, wood: Colour) -> np.ndarray:
    """Rows are height above the ground, so the picture is upside down."""
    image = np.full((7 * _PX_PER_M, round(_SHOP_M * _PX_PER_M), 3), wall, np.uint8)
    for z in np.arange(0, 7, 0.3):
        _fill(image, 0, _SHOP_M, z, z + 0.02, np.multiply(wall, 0.88))
    _fill(image, 0.22, 4.58, 0, 2.9, wood)
    _fill(image, 0.14, 4.66, 2.86, 2.96, np.multiply(wood, 0.7))
    _fill(image, 0.4, 2.8, 0.12, 0.44, np.multiply(wood, 1.2))
    for z in np.arange(0.56, 2.25, 0.02):  # glass reflects more sky toward the top
        _fill(image, 0.4, 2.8, z, z + 0.02, np.array([74, 76, 74]) + z * np.array([42, 34, 24]))
    for z in (0.6, 1.2):
        _fill(image, 0.4, 2.8, z - 0.04, z, (170, 186, 198))
        for x in np.arange(0.48, 2.6, 0.24):
            colour = np.array([90, 125, 160]) + rng.uniform(-45, 55, 3)
            _fill(image, x, x + rng.uniform(0.12, 0.2), z, z + rng.uniform(0.14, 0.36), colour)
    _fill(image, 1.57, 1.63, 0.56, 2.3, wood)
    _fill(image, 0.4, 2.8, 1.86, 1.91, wood)
    _fill(image, _DOOR_M - 0.7, _DOOR_M + 0.7, 0, 2.26, (46, 48, 54))
    _fill(image, _DOOR_M - 0.7, _DOOR_M + 0.7, 0, 0.14, (72, 78, 86))
    for x in (0.7, 2.9):
        _fill(image, x - 0.08, x + 1.28, 3.72, 5.48, (228, 232, 234))
        _fill(image, x, x + 1.2, 3.8, 5.4, (150, 128, 106))
    _fill(image, 0, _SHOP_M, 6.6, 7, (84, 88, 104))
    image = image[::-1].copy()  # upright while it is lettered
    (width, _), _ = cv2.getTextSize(name, cv2.FONT_HERSHEY_DUPLEX, 1.3, 3)
    origin = (image.shape[1] - width) // 2, len(image) - round(2.43 * _PX_PER_M)
    cv2.putText(image, name, origin, cv2.FONT_HERSHEY_DUPLEX, 1.3, (214, 232, 240), 3, cv2.LINE_AA)
    return image[::-1]


def draw_backdrop(camera: Camera) -> np.ndarray:
    """Cast a ray through each pixel, so that any camera sees the same place."""
    rng = np.random.default_rng(0)
    width, height = (int(v) for v in camera.size)
    grid = np.meshgrid(np.arange(2 * width), np.arange(2 * height))
    rays = camera.rays((np.stack(grid, -1) + 0.5) / 2)
    to_ground = camera.position[2] / np.maximum(-rays[..., 2], 1e-4)
    to_wall = -(WALL_ORIGIN @ OUTWARD) / np.maximum(-(rays[..., :2] @ OUTWARD), 1e-4)
    hit = camera.position + rays * np.minimum(to_ground, to_wall)[..., None]
    along, out = ((hit[..., :2] - WALL_ORIGIN) @ axis for axis in (ALONG, OUTWARD))

    def sample(texture: np.ndarray, x_m: np.ndarray, y_m: np.ndarray) -> np.ndarray:
        x, y = ((v * _PX_PER_M).astype(np.float32) for v in (x_m, y_m))
        return cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    shops = np.hstack([_shop(rng, *shop) for shop in _SHOPS])
    image = sample(shops, (along + 2 * _SHOP_M) % (len(_SHOPS) * _SHOP_M), hit[..., 2])
    image[hit[..., 2] > 7] = (236, 216, 190)
    ground = to_ground < to_wall
    image[ground] = sample(_paving(rng), (along + 12) % 24, out)[ground]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
