"""The floor from above: where people stood, and which way they looked."""

import base64
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from scenegaze.records import Line

_CELL_M = 0.5
_CELLS = 1024  # along each side, with the camera in the middle
_SECTORS = 16  # and one more for a direction that is not known
_SHAPE = _CELLS, _CELLS, _SECTORS + 1
_WIDTH = 600  # of the drawing
_ARROWS = 16  # across it, at most
_BADGE = 16  # the radius of the circle round a target's number, in the drawing's units


class Floor:
    """Seconds spent in each square of the floor, by direction of the head."""

    def __init__(self) -> None:
        self._seconds: Counter[int] = Counter()  # by flat index into _SHAPE

    def add(self, path: np.ndarray) -> None:
        """Rows of x, y, seconds, and heading_deg or NaN."""
        x, y, seconds, heading_deg = path.T
        kept = (np.maximum(abs(x), abs(y)) < _CELLS * _CELL_M / 2) & (seconds > 0)
        column, row = (np.floor(m[kept] / _CELL_M).astype(int) + _CELLS // 2 for m in (x, y))
        known = abs(heading_deg[kept]) <= 360
        sector = np.rint(np.where(known, heading_deg[kept], 0) / 360 * _SECTORS).astype(int)
        sector = np.where(known, sector % _SECTORS, _SECTORS)
        index = np.ravel_multi_index((column, row, sector), _SHAPE)
        keys, which = np.unique(index, return_inverse=True)
        sums = np.bincount(which, seconds[kept])
        self._seconds.update(dict(zip(keys.tolist(), sums.tolist(), strict=True)))

    def cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(N, 2) centres in metres, with the sector and the seconds of each."""
        x, y, sector = np.unravel_index(np.fromiter(self._seconds, int), _SHAPE)
        seconds = np.fromiter(self._seconds.values(), float)
        return (np.column_stack([x, y]) - _CELLS // 2 + 0.5) * _CELL_M, sector, seconds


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


class _Drawing:
    """An SVG of a part of the floor, whose corners `low` and `high` are in metres."""

    def __init__(self, shown: np.ndarray) -> None:
        """It holds the places `shown` with a margin, and is wider than it is tall."""
        low, high = shown.min(0), shown.max(0)
        width, depth = high - low
        margin = 0.5 + 0.08 * max(width, depth)
        sides = np.array([margin + max(0, 1.15 * depth - width) / 2, margin])
        self.low, self.high = np.floor(low - sides), np.ceil(high + sides)
        self.scale = _WIDTH / (self.high - self.low)[0]
        self.size = (self.high - self.low) * self.scale
        # A forced dark mode would darken a background of CSS, but not the lines on it.
        self.parts = ['<rect width="100%" height="100%"/>']

    def point(self, place: np.ndarray) -> np.ndarray:
        return np.round((place - (self.low[0], self.high[1])) * (self.scale, -self.scale), 1)

    def line(self, kind: str, *points: np.ndarray) -> None:
        steps = " ".join(f"{x:g},{y:g}" for x, y in points)
        self.parts.append(f'<path class="{kind}" d="M{steps}"/>')

    def text(self, kind: str, point: np.ndarray, text: str) -> None:
        self.parts.append(f'<text class="{kind}" x="{point[0]:g}" y="{point[1]:g}">{text}</text>')

    def svg(self) -> str:
        return (
            f'<svg class="map" viewBox="0 0 {_WIDTH} {self.size[1]:.0f}" role="img" '
            f'aria-label="The floor from above">{"".join(self.parts)}</svg>'
        )


def _draw_grid(drawing: _Drawing) -> None:
    (left, near), (right, far) = drawing.low, drawing.high
    grid_m = next(m for m in (1, 2, 5, 10, 20, 50, 100) if m * drawing.scale > 36)
    for x in np.arange(math.ceil(left / grid_m) * grid_m, right, grid_m):
        drawing.line("grid", *drawing.point(np.array([[x, near], [x, far]])))
    for y in np.arange(math.ceil(near / grid_m) * grid_m, far - grid_m / 2, grid_m):
        start, end = drawing.point(np.array([[left, y], [right, y]]))
        drawing.line("grid", start, end)
        if y > 0:
            drawing.text("scale", start + np.array([4, -4]), f"{y:g} m")


def _draw_arrows(drawing: _Drawing, floor: Floor) -> None:
    step_m = math.ceil((drawing.high - drawing.low)[0] / _ARROWS / _CELL_M) * _CELL_M
    for place, way, strength in arrows(*floor.cells(), step_m):
        size, across = step_m * (0.2 + 0.27 * strength), way[::-1] * (1, -1)
        tip = place + way * size
        left, right = (tip - size * (0.35 * way + side * across) for side in (0.22, -0.22))
        drawing.line("arrow", *drawing.point(np.array([place, tip, left, tip, right])))


def _draw_targets(drawing: _Drawing, lines: Sequence[Line], crowd: np.ndarray) -> None:
    """Each has its number in the free spot that is nearest to its side away from the `crowd`."""
    ends = [drawing.point(np.array(line).clip(drawing.low, drawing.high)) for line in lines]
    steps = (np.arange(_BADGE + 2, side - _BADGE - 1, 6) for side in drawing.size)
    free = np.stack(np.meshgrid(*steps), -1).reshape(-1, 2)
    camera = drawing.point(np.zeros(2))
    free = free[(abs(free - camera - (35, -8)) > (65, 28)).any(1)]  # clear of its mark and name
    badges = []
    for line in ends:
        middle = line.mean(0)
        away = middle - drawing.point(crowd)
        wanted = middle + 1.8 * _BADGE * away / max(np.hypot(*away), 1)
        spot = free[np.hypot(*(free - wanted).T).argmin()] if len(free) else wanted
        free = free[np.hypot(*(free - spot).T) > 2 * _BADGE + 2]
        drawing.line("leader", middle, spot)
        drawing.line("target", *line)
        badges.append(spot)
    for number, spot in enumerate(badges, 1):
        drawing.parts.append(f'<circle cx="{spot[0]:g}" cy="{spot[1]:g}" r="{_BADGE}"/>')
        drawing.text("number", spot, str(number))


def draw_map(floor: Floor, targets: Sequence[Line]) -> str | None:
    """An SVG with the camera at the bottom and the targets numbered from 1, or None if nobody's
    place is known."""
    places, _, seconds = floor.cells()
    if not len(places):
        return None
    usual = _usual(places, seconds)
    drawing = _Drawing(np.concatenate([usual, [[0, 0]], *targets]).clip(-300, 300))
    drawing.parts.append(
        f'<image width="{_WIDTH}" height="{drawing.size[1]:.1f}" preserveAspectRatio="none" '
        f'href="data:image/png;base64,{_heat(places, seconds, drawing.low, drawing.high)}"/>'
    )
    _draw_grid(drawing)
    _draw_arrows(drawing, floor)
    camera = drawing.point(np.zeros(2))
    drawing.line("camera", *(camera + np.array([[0, 0], [-9, -16], [9, -16]])))
    drawing.text("scale", camera + np.array([14, -3]), "camera")
    _draw_targets(drawing, targets, usual.mean(0))
    return drawing.svg()
