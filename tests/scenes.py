"""Boxes round simulated walkers under any camera, projected without the product's geometry."""

import numpy as np

from scenegaze.geometry.calibration import Samples

SIZE = (1280, 720)


def project(points, camera, size=SIZE):
    """Ground points (..., 3) to pixels; NaN behind the lens."""
    tilt, roll = np.radians([camera.tilt_deg, camera.roll_deg])
    x, y, z = np.moveaxis(points - (0, 0, camera.height_m), -1, 0)
    depth = y * np.cos(tilt) - z * np.sin(tilt)
    ideal = (x + 1j * (-y * np.sin(tilt) - z * np.cos(tilt))) / np.where(depth > 0.1, depth, np.inf)
    half_diagonal, k = np.hypot(*size) / 2, camera.distortion
    edge = size[0] / 2 / half_diagonal
    ideal *= np.exp(1j * roll) * edge / (1 + k * edge**2) / np.tan(np.radians(camera.hfov_deg / 2))
    bent = 2 * ideal / (1 + np.sqrt(np.maximum(1 - 4 * k * np.abs(ideal) ** 2, 0))) * half_diagonal
    pixels = np.stack([bent.real, bent.imag], -1) + np.array(size) / 2
    return np.where(depth[..., None] > 0.1, pixels, np.nan)


def body_boxes(position, stature, camera):
    rings = [(0, 0.15), (0.5, 0.22), (0.82, 0.24), (0.97, 0.08), (1, 0)]
    turn = np.linspace(0, 2 * np.pi, 12)
    body = np.array([(r * np.cos(a), r * np.sin(a), h * stature) for h, r in rings for a in turn])
    pixels = project(np.pad(position, ((0, 0), (0, 1)))[:, None] + body, camera)
    return np.hstack([pixels.min(1), np.ptp(pixels, axis=1)])


def walkers(camera, people=150, seed=0, reach_m=14, hidden=0.0):
    """Samples and their true walk_deg. `hidden` is the share of people seen from the waist up."""
    rng, parts, t = np.random.default_rng(seed), [], np.arange(0, 8, 0.25)
    while len(parts) < people:
        heading, stature = rng.uniform(0, 2 * np.pi), rng.normal(1.7, 0.07)
        velocity = rng.normal(1.25, 0.15) * np.array([np.sin(heading), -np.cos(heading)])
        position = rng.uniform((-reach_m, -reach_m / 2), reach_m) + (t[:, None] - 4) * velocity
        box, later = (body_boxes(position + velocity * dt, stature, camera) for dt in (0, 0.01))
        if rng.random() < hidden:
            box[:, 3], later[:, 3] = box[:, 3] / 2, later[:, 3] / 2
        rate = (later - box) / 0.01
        seen = (box[:, :2] > 0).all(1) & (box[:, :2] + box[:, 2:] < SIZE).all(1) & (box[:, 3] > 40)
        box += rng.normal(0, 0.01, box.shape) * box[:, 3:]
        truth = np.degrees(heading + np.arctan2(*position.T))
        if seen.sum() > 4:
            parts.append([x[seen] for x in (np.full(len(t), len(parts)), t, box, rate, truth)])
    *columns, truth = map(np.concatenate, zip(*parts, strict=True))
    return Samples(*columns), truth
