"""The floor from above: where people stood, and which way they looked."""

import base64
import html
import math
from collections.abc import Iterator

import cv2
import numpy as np

from scenegaze.report.keyed import Sums
from scenegaze.report.reading import Line

_CELL_M = 0.5
_CELLS = 1024  # along each side, with the camera in the middle
_SECTORS = 16  # and one more for a direction that is not known
_SHAPE = _CELLS, _CELLS, _SECTORS + 1
_WIDTH = 600  # of the drawing
_ARROWS = 16  # across it, at most


class Floor:
    """Seconds spent in each square of the floor, by direction of the head."""

    def __init__(self) -> None:
        self._seconds = Sums(1)

    def add(self, path: np.ndarray) -> None:
        """Rows of x, y, seconds, and heading_deg or NaN."""
        path = path[(np.abs(path[:, :2]) < _CELLS * _CELL_M / 2).all(1) & (path[:, 2] > 0)]
        x, y = (path[:, :2] // _CELL_M).astype(int).T + _CELLS // 2
        sector = np.nan_to_num(np.rint(path[:, 3] / 360 * _SECTORS) % _SECTORS, nan=_SECTORS)
        self._seconds.add(np.ravel_multi_index((x, y, sector.astype(int)), _SHAPE), path[:, 2:3])

    def cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(N, 2) centres in metres, with the sector and the seconds of each."""
        keys, seconds = self._seconds.totals()
        x, y, sector = np.unravel_index(keys, _SHAPE)
        return (np.column_stack([x, y]) - _CELLS // 2 + 0.5) * _CELL_M, sector, seconds[:, 0]


def _usual(places: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The corners of a box round nearly all the time spent, so that strays don't shrink the map."""
    corners = np.zeros((2, 2))
    for axis, order in enumerate(places.argsort(0).T):
        shares = seconds[order].cumsum() / seconds.sum()
        corners[:, axis] = places[order[np.searchsorted(shares, [0.003, 0.997])], axis]
    return corners


def _heat(places: np.ndarray, seconds: np.ndarray, low: np.ndarray, high: np.ndarray) -> str:
    bins = np.rint((high - low) / _CELL_M).astype(int)
    grid = np.histogramdd(places, bins, list(zip(low, high, strict=True)), weights=seconds)[0]
    zoom = math.ceil(200 / bins.max())
    grid = cv2.GaussianBlur(
        np.kron(grid.T[::-1], np.ones((zoom, zoom))), (0, 0), max(0.55 * zoom, 3.6)
    )
    picture = np.full((*grid.shape, 4), (150, 140, 10, 0), np.uint8)  # BGRA
    picture[..., 3] = 215 * np.sqrt(grid.clip(0) / grid.max())
    return base64.b64encode(cv2.imencode(".png", picture)[1].tobytes()).decode()


def arrows(
    places: np.ndarray, sector: np.ndarray, seconds: np.ndarray, step_m: float
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """A place, a direction on the floor and a strength up to 1, for the commonest directions in
    each square. A mean would show nothing where people look both ways."""
    known = sector < _SECTORS
    squares, which = np.unique(places[known] // step_m, axis=0, return_inverse=True)
    rose = np.zeros((len(squares), _SECTORS))
    np.add.at(rose, (which.ravel(), sector[known]), seconds[known])
    heading = np.arange(_SECTORS) * 2 * np.pi / _SECTORS
    ways = np.column_stack([np.sin(heading), -np.cos(heading)])
    nearness = (ways @ ways.T).clip(0) ** 6
    smooth = rose @ nearness
    peak = (smooth >= np.roll(smooth, 1, 1)) & (smooth > np.roll(smooth, -1, 1))
    peak &= (smooth > 0.6 * smooth.max(1, keepdims=True)) & (smooth > 0.04 * smooth.max(initial=0))
    for square, k in np.argwhere(peak):
        way = (rose[square] * nearness[k]) @ ways
        strength = math.sqrt(smooth[square, k] / smooth.max())
        yield (squares[square] + 0.5) * step_m, way / np.hypot(*way), strength


def draw_map(floor: Floor, targets: dict[str, Line]) -> str | None:
    """An SVG with the camera at the bottom, or None if nobody's place is known."""
    places, sector, seconds = floor.cells()
    if not len(places):
        return None
    usual = _usual(places, seconds)
    shown = np.concatenate([usual, [[0, 0]], *targets.values()]).clip(-300, 300)
    low, high = shown.min(0), shown.max(0)
    margin = 0.5 + 0.05 * (high - low).max()
    sides = np.array([margin + max(0, 1.15 * (high - low)[1] - (high - low)[0]) / 2, margin])
    low, high = np.floor(low - sides), np.ceil(high + sides)
    scale = _WIDTH / (high - low)[0]
    height = (high - low)[1] * scale

    def at(place: np.ndarray) -> np.ndarray:
        return np.round((place - (low[0], high[1])) * (scale, -scale), 1)

    def path(kind: str, *points: np.ndarray) -> str:
        return f'<path class="{kind}" d="M{" ".join(f"{x:g},{y:g}" for x, y in map(at, points))}"/>'

    def label(kind: str, place: np.ndarray, text: str, lower: float) -> str:
        x, y = at(place)
        anchor = "start" if x < 80 else "end" if x > _WIDTH - 80 else "middle"
        where = f'x="{x:g}" y="{y + lower:g}" text-anchor="{anchor}"'
        return f'<text class="{kind}" {where}>{html.escape(text)}</text>'

    grid_m = next(m for m in (1, 2, 5, 10, 20, 50, 100) if m * scale > 36)
    parts = [
        f'<image width="{_WIDTH}" height="{height:.1f}" preserveAspectRatio="none" '
        f'href="data:image/png;base64,{_heat(places, seconds, low, high)}"/>'
    ]
    for x in np.arange(math.ceil(low[0] / grid_m) * grid_m, high[0], grid_m):
        parts.append(path("grid", np.array([x, low[1]]), np.array([x, high[1]])))
    for y in np.arange(math.ceil(low[1] / grid_m) * grid_m, high[1] - grid_m / 2, grid_m):
        parts.append(path("grid", np.array([low[0], y]), np.array([high[0], y])))
        if y > 0:
            parts.append(label("scale", np.array([low[0] + 4 / scale, y]), f"{y:g} m", -4))
    step_m = math.ceil((high - low)[0] / _ARROWS / _CELL_M) * _CELL_M
    for place, way, strength in arrows(places, sector, seconds, step_m):
        size, across = step_m * (0.2 + 0.27 * strength), way[::-1] * (1, -1)
        tip = place + way * size
        barbs = (tip - size * (0.35 * way + side * across) for side in (0.22, -0.22))
        parts.append(path("arrow", place, tip, next(barbs), tip, next(barbs)))
    for name, line in targets.items():
        xs, ys = np.transpose(line)
        y, lower = (ys.max(), -10) if ys.mean() > usual[:, 1].mean() else (ys.min(), 22)
        parts.append(path("target", *np.array(line)))
        parts.append(label("name", np.array([xs.mean(), y]), name, lower))
    x, y = at(np.zeros(2))
    parts.append(f'<path class="camera" d="M{x:g},{y:g} l-9,-16 h18 z"/>')
    parts.append(label("scale", np.zeros(2), "camera", 15))
    return (
        f'<svg class="map" viewBox="0 0 {_WIDTH} {height:.0f}" role="img" '
        f'aria-label="The floor from above">{"".join(parts)}</svg>'
    )
