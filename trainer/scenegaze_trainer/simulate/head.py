"""Heads, ray-cast from a few ellipsoids so that they look right from every side."""

from functools import lru_cache

import numpy as np

SKIN, HAIR, HAT, EYE, LIP, NOTHING = range(6)
SPRITE_PX, SPRITE_M = 64, 0.36

# Centre and radii (sideways, forward, up; metres from the head's centre), then the material.
CORE = [
    (0, -0.004, 0.022, 0.081, 0.099, 0.098, SKIN),  # skull
    (0, 0.022, -0.030, 0.066, 0.074, 0.088, SKIN),  # face and jaw
    (0, 0.096, -0.020, 0.014, 0.022, 0.026, SKIN),  # nose
    (0.080, -0.004, -0.010, 0.011, 0.017, 0.028, SKIN),  # ears
    (-0.080, -0.004, -0.010, 0.011, 0.017, 0.028, SKIN),
]
_NECK = (0, -0.014, -0.085, 0.047, 0.049, 0.075, SKIN)
STYLES: dict[str, list[tuple[float, ...]]] = {
    "short": [],
    "balding": [],
    "long": [(0, -0.036, -0.028, 0.096, 0.086, 0.142, HAIR)],
    "bun": [(0, -0.112, 0.045, 0.04, 0.04, 0.04, HAIR)],
    "cap": [(0, 0.078, 0.062, 0.066, 0.078, 0.01, HAT)],
    "beanie": [(0, -0.014, 0.06, 0.079, 0.094, 0.072, HAT)],
}


def _paint(style: str, points: np.ndarray, part: np.ndarray, material: np.ndarray) -> None:
    """Put the hairline, hat and features on the skull and face."""
    side, forward, up = np.abs(points[:, 0]), points[:, 1], points[:, 2]
    around = np.degrees(np.arctan2(side, forward))
    hairline = np.interp(around, [0, 38, 62, 78, 100, 125], [0.07, 0.064, 0.02, 0.005, 0.01, -0.07])
    hair = up > hairline
    if style == "balding":
        hair &= (around > 62) & (up < 0.065)
    material[(part < 2) & hair] = HAIR
    if style in ("cap", "beanie"):
        material[(part < 2) & (up > 0.035 + 0.2 * forward)] = HAT
    face = (part < 2) & (forward > 0.03) & (material == SKIN)
    for x, z, half_width, half_height, paint in (
        (0.033, 0.006, 0.014, 0.008, EYE),
        (0.034, 0.029, 0.021, 0.0045, HAIR),
        (0.0, -0.064, 0.025, 0.007, LIP),
    ):
        material[face & (np.hypot((side - x) / half_width, (up - z) / half_height) < 1)] = paint


@lru_cache(maxsize=4096)
def head_sprite(style: str, yaw_deg: int, elevation_deg: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's material and its light (255 is full), which everyone of a style can share."""
    yaw, elevation = np.radians([yaw_deg, elevation_deg])
    # The view's axes in the head's frame. At yaw +90, the head's forward is the image's right.
    right = np.array([np.cos(yaw), np.sin(yaw), 0])
    level, vertical = np.array([-np.sin(yaw), np.cos(yaw), 0]), np.array([0, 0, 1])
    toward = np.cos(elevation) * level + np.sin(elevation) * vertical
    up = np.cos(elevation) * vertical - np.sin(elevation) * level
    ticks = ((np.arange(SPRITE_PX) + 0.5) / SPRITE_PX - 0.5) * SPRITE_M
    plane = (ticks[:, None] * right - ticks[:, None, None] * up).reshape(-1, 3)

    parts = np.array([*CORE, _NECK, *STYLES[style]])
    centres, radii = parts[:, :3], parts[:, 3:6]
    # Each ray meets each ellipsoid where a d^2 + 2 b d + c = 0; the larger root is nearer.
    weight = radii**-2
    a = (weight @ toward**2)[:, None]
    b = (weight * toward) @ plane.T - ((weight * centres) @ toward)[:, None]
    c = weight @ (plane**2).T - 2 * (weight * centres) @ plane.T
    c += (weight * centres**2).sum(1, keepdims=True) - 1
    square = b * b - a * c
    depth = np.where(square > 0, (np.sqrt(np.abs(square)) - b) / a, -1)
    nearest = depth.max(0)
    hit = nearest > -1
    part, points = depth[:, hit].argmax(0), plane[hit] + nearest[hit, None] * toward

    surface = parts[part, 6].astype(np.uint8)
    _paint(style, points, part, surface)
    normals = (points - centres[part]) * weight[part]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    lit = 0.6 + 0.4 * np.clip(normals @ (0.72 * toward + 0.6 * up - 0.3 * right), 0, 1)
    lit[part == len(CORE)] *= 0.88  # the neck is in the head's shadow
    material = np.full(hit.shape, NOTHING, np.uint8)
    light = np.full(hit.shape, 255, np.uint8)
    material[hit], light[hit] = surface, 255 * lit
    return material.reshape(SPRITE_PX, -1), light.reshape(SPRITE_PX, -1)
