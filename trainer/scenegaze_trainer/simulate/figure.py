"""One person's looks, posed and projected for all their frames at once, and drawn on demand."""

import cv2
import numpy as np

from .behaviour import Motion
from .camera import Camera
from .head import CORE, NOTHING, SPRITE_M, SPRITE_PX, STYLES, head_sprite

# Colours are BGR. The last two tops are close to the paving's tone on purpose.
_SKINS = [(178, 204, 244), (152, 186, 232), (120, 162, 212), (88, 128, 178), (66, 94, 138)]
_HAIRS = [(28, 26, 28), (32, 42, 60), (44, 70, 106), (92, 156, 192), (42, 80, 156), (168, 168, 172)]
_TOPS = [(58, 56, 186), (150, 92, 44), (74, 122, 62), (58, 176, 224), (56, 50, 48), (130, 72, 124)]
_TOPS += [(238, 238, 234), (150, 140, 48), (60, 116, 214), (122, 146, 164), (158, 148, 142)]
_TROUSERS = [(104, 68, 46), (46, 42, 42), (142, 106, 76), (92, 120, 142), (88, 84, 82)]
_SHOES = [(34, 32, 32), (40, 58, 88), (226, 226, 226)]

_OVERSAMPLE, _MARGIN_PX = 2, 2
_CIRCLE = np.array([(np.cos(a), np.sin(a)) for a in np.arange(16) * np.pi / 8])


def _frame(heading: np.ndarray) -> np.ndarray:
    """Rows are the world's sideways, forward and up for someone facing `heading`: (T, 3, 3)."""
    sin, cos, zero = np.sin(heading), np.cos(heading), np.zeros_like(heading)
    return np.stack([cos, sin, zero, sin, -cos, zero, zero, zero, zero + 1], -1).reshape(-1, 3, 3)


def _skeleton(phase: np.ndarray, swing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The joints (T, J, 3) and radii (J, 3) of a person 1.70 m tall, in the body's frame."""
    joints, radii = [], []

    def add(at: np.ndarray, *radius: float) -> np.ndarray:
        joints.append(at)
        radii.append(np.broadcast_to(radius, 3))
        return at

    def bone(length: float, angle: np.ndarray) -> np.ndarray:
        return length * np.stack([0 * angle, np.sin(angle), -np.cos(angle)], -1)

    root = np.zeros((len(phase), 3))
    root[:, 2] = -0.03 * swing * np.sin(phase) ** 2  # the hips dip when the legs are apart
    add(np.add(root, (0, 0, 1.35)), 0.2, 0.115, 0.105)  # 0: shoulders
    add(np.add(root, (0, 0, 0.93)), 0.17, 0.115, 0.05)  # 1: hem
    for side in (-1, 1):  # 2 to 5 and 10 to 13 are legs, 6 to 9 and 14 to 17 are arms
        thigh = 0.35 * side * swing * np.sin(phase)
        bend = 0.8 * swing * np.maximum(side * np.cos(phase + 0.5), 0)
        hip = add(np.add(root, (0.08 * side, 0, 0.89)), 0.088)
        knee = add(hip + bone(0.42, thigh + 0.1 * swing), 0.064)
        ankle = add(knee + bone(0.41, thigh - bend), 0.048)
        add(ankle + bone(0.14, thigh - bend + 1.4), 0.04)
        shoulder = add(np.add(root, (0.185 * side, 0, 1.365)), 0.055)
        elbow = add(shoulder + bone(0.28, -0.8 * thigh) + (0.04 * side, 0, 0), 0.046)
        wrist = add(elbow + bone(0.22, 0.3 - 1.1 * thigh), 0.036)
        add(wrist + bone(0.07, 0.3 - 1.1 * thigh), 0.036)
    add(np.add(root, (0, 0.015, 1.58)), 0)  # 18: the head's centre
    return np.stack(joints, 1), np.array(radii)


def _ellipses(
    camera: Camera, origin: np.ndarray, frame: np.ndarray, centres: np.ndarray, radii: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Outlines (T, J, 16, 2) and their centres (T, J, 2) in the image, of posed ellipsoids."""
    world = origin[:, None] + centres @ frame
    axes = camera.project_axes(world, radii[..., None] * frame[:, None])
    factor = np.linalg.cholesky(axes.swapaxes(-1, -2) @ axes + 1e-6 * np.eye(2))
    pixels = camera.project(world)
    return pixels[:, :, None] + _CIRCLE @ factor.swapaxes(-1, -2), pixels


def _bounds(*outlines: np.ndarray) -> np.ndarray:
    """Left, top, right and bottom (T, 4)."""
    points = np.concatenate(outlines, 1)
    return np.hstack([points.min((1, 2)), points.max((1, 2))])


def _bounds_in_frame(shapes: list[np.ndarray], size: np.ndarray) -> np.ndarray:
    """The bounds of what shows of the shapes' hulls; all zero if nothing does."""
    frame = (size * [(0, 0), (1, 0), (1, 1), (0, 1)]).astype(np.float32)
    hulls = (cv2.convexHull(shape.astype(np.float32)) for shape in shapes)
    overlaps = (cv2.intersectConvexConvex(hull, frame) for hull in hulls)
    inside = [points.reshape(-1, 2) for area, points in overlaps if area > 0]
    return _bounds(np.vstack(inside)[None, None])[0] if inside else np.zeros(4)


class Figure:
    """Every array has a row for each of the motion's times."""

    def __init__(self, rng: np.random.Generator, camera: Camera, motion: Motion):
        def pick(colours: list[tuple[int, int, int]]) -> np.ndarray:
            return np.clip(rng.choice(colours) * rng.uniform(0.9, 1.06), 0, 255)

        skin, hair, hat, top = pick(_SKINS), pick(_HAIRS), pick(_TOPS), pick(_TOPS)
        trousers, shoes, forearm = pick(_TROUSERS), pick(_SHOES), top
        if rng.random() < 0.3:
            forearm = skin
        self._style = str(rng.choice(list(STYLES), p=[0.4, 0.06, 0.26, 0.1, 0.09, 0.09]))
        self._palette = np.zeros((NOTHING + 1, 4), np.uint8)  # BGRA for each head material
        self._palette[:NOTHING, :3] = skin, hair, hat, (36, 30, 30), skin * (0.62, 0.56, 0.8)
        self._palette[:NOTHING, 3] = 255
        # A limb is a list of parts, drawn in order; a part is the hull of two joints.
        self._legs = [
            [(j + 2, j + 3, shoes), (j + 1, j + 2, trousers), (j, j + 1, trousers)] for j in (2, 10)
        ]
        self._upper = [[(0, 1, top)]] + [
            [(j + 2, j + 3, skin), (j + 1, j + 2, forearm), (j, j + 1, top)] for j in (6, 14)
        ]

        scale = np.clip(rng.normal(1.70, 0.07), 1.5, 1.92) / 1.70
        phase = rng.uniform(0, 2 * np.pi) + 2 * np.pi * motion.walked_m / (1.4 * scale)
        joints, radii = _skeleton(phase, np.minimum(motion.speed_mps / 1.3, 1.1))
        build = scale * np.array([rng.uniform(0.92, 1.12), 1, 1])
        joints, radii = joints * build, radii * build
        feet, body = np.pad(motion.ground_m, ((0, 0), (0, 1))), _frame(motion.body)
        self._outlines, self._centres = _ellipses(camera, feet, body, joints, radii)
        world = feet[:, None] + joints @ body
        self._range_m = np.linalg.norm(world[..., :2], axis=-1)
        shadow = _ellipses(camera, feet, body, np.zeros((1, 3)), np.array([[0.42, 0.46, 0]]))[0]
        self._shadow = _bounds(shadow)

        head, parts = world[:, -1], np.array([*CORE, *STYLES[self._style]])
        skull = _ellipses(camera, head, _frame(motion.gaze), parts[:, :3], parts[:, 3:6])[0]
        bearing = np.arctan2(motion.x_m, motion.y_m)
        sight = (head - camera.position) / np.linalg.norm(head - camera.position, axis=1)[:, None]
        right = _frame(-bearing)[:, 0]
        # Off the centre line, perspective leans and stretches the sprite as it does the body.
        steps = np.stack([right, np.cross(sight, right)], 1) * SPRITE_M / SPRITE_PX
        self._sprite_axes = camera.project_axes(head, steps)
        self._elevation_deg = np.degrees(np.arcsin(-sight[:, 2]))

        self.motion, self.opacity = motion, motion.opacity
        self.yaw_deg = (np.degrees(motion.gaze + bearing) + 180) % 360 - 180
        self.walk_deg = (np.degrees(motion.path + bearing) + 180) % 360 - 180
        self.range_m, self.ground_m = np.hypot(motion.x_m, motion.y_m), motion.ground_m
        self.head_bounds = _bounds(skull[:, : len(CORE)])
        self.trunk_bounds = _bounds(self._outlines[:, :2])
        self.bounds = _bounds(self._outlines, skull)
        # Clipping the whole box would leave it as tall as a person when only a hand shows.
        cut = ((self.bounds < 0) | (self.bounds > np.tile(camera.size, 2))).any(1)
        pairs = [(a, b) for limb in self._legs + self._upper for a, b, _ in limb]
        for row in np.flatnonzero(cut):
            shapes = [self._outlines[row, a : b + 1].reshape(-1, 2) for a, b in pairs]
            self.bounds[row] = _bounds_in_frame([*shapes, *skull[row]], camera.size)

    def draw_shadow(self, image: np.ndarray, row: int) -> None:
        left, top, right, bottom = self._shadow[row]
        window = _window(image, self._shadow[row])
        y, x = (np.arange(s.start, s.stop, dtype=np.float32) + 0.5 for s in window)
        if len(x) and len(y):
            x, y = (2 * x - left - right) / (right - left), (2 * y - top - bottom) / (bottom - top)
            depth = np.maximum(1 - x**2 - y[:, None] ** 2, 0) ** 2
            image[window] = image[window] * (1 - 0.24 * self.opacity[row] * depth)[..., None] + 0.5

    def draw(self, image: np.ndarray, row: int) -> None:
        window = _window(image, self.bounds[row])
        height, width = (s.stop - s.start for s in window)
        if height <= 0 or width <= 0:
            return
        # The tile is premultiplied BGRA. Shrinking it anti-aliases without fattening the limbs.
        tile = np.zeros((height * _OVERSAMPLE, width * _OVERSAMPLE, 4), np.uint8)
        corner = np.array([window[1].start, window[0].start])
        outlines = (self._outlines[row] - corner) * _OVERSAMPLE - 0.5
        centres = (self._centres[row, :, None] - corner) * _OVERSAMPLE - 0.5
        # Inset copies, shifted toward the light, make flat polygons look round.
        shift = np.ptp(outlines, axis=1, keepdims=True) * (-0.07, -0.04)
        layers = [
            (tone, (16 * (centres + inset * (outlines - centres) + k * shift)).astype(np.int32))
            for k, (tone, inset) in enumerate(((0.76, 1.0), (0.9, 0.8), (1.0, 0.52)))
        ]
        for limbs in (self._legs, self._upper):
            for limb in sorted(limbs, key=lambda limb: -self._range_m[row, limb[-1][0]]):
                for tone, points in layers:
                    for a, b, colour in limb:
                        hull = cv2.convexHull(points[a : b + 1].reshape(-1, 2))
                        cv2.fillConvexPoly(tile, hull, (*(tone * colour).tolist(), 255), shift=4)
        self._draw_head(tile, row, centres[-1, 0])
        small = cv2.resize(tile, (width, height), interpolation=cv2.INTER_AREA)
        _over(image[window], cv2.convertScaleAbs(small, alpha=self.opacity[row]))

    def _draw_head(self, tile: np.ndarray, row: int, centre: np.ndarray) -> None:
        yaw, elevation = 5 * round(self.yaw_deg[row] / 5), 6 * round(self._elevation_deg[row] / 6)
        material, light = head_sprite(self._style, yaw, elevation)
        light = cv2.cvtColor(light, cv2.COLOR_GRAY2BGRA)
        sprite = cv2.multiply(self._palette.take(material, axis=0), light, scale=1 / 255)
        linear = self._sprite_axes[row].T * _OVERSAMPLE
        reach = np.abs(linear).sum(1) * SPRITE_PX / 2
        window = _window(tile, np.append(centre - reach, centre + reach))
        height, width = (s.stop - s.start for s in window)
        if height > 0 and width > 0:
            offset = centre - (window[1].start, window[0].start)
            affine = np.column_stack([linear, offset - linear.sum(1) * (SPRITE_PX - 1) / 2])
            _over(tile[window], cv2.warpAffine(sprite, affine, (width, height)))


def _window(image: np.ndarray, bounds: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of `image` round `bounds`; a stop may precede its start."""
    left, top, right, bottom = (int(v) for v in bounds)
    return (
        slice(max(top - _MARGIN_PX, 0), min(bottom + _MARGIN_PX, image.shape[0])),
        slice(max(left - _MARGIN_PX, 0), min(right + _MARGIN_PX, image.shape[1])),
    )


def _over(under: np.ndarray, layer: np.ndarray) -> None:
    """Lay premultiplied BGRA over BGR or BGRA, in place."""
    channels = under.shape[2]
    clear = cv2.merge([255 - layer[..., 3]] * channels)
    colour = layer if channels == 4 else cv2.cvtColor(layer, cv2.COLOR_BGRA2BGR)
    under[:] = cv2.add(cv2.multiply(under, clear, scale=1 / 255), colour)
