"""The frames that any source may give."""

from scenegaze.base.errors import require

MIN_SIDE_PX, MAX_SIDE_PX = 64, 8192
ASPECT_RANGE = (0.2, 5.0)  # of a picture that is stretched: its width over its height
FPS_RANGE = (0.5, 240.0)


def require_size(name: object, size: tuple[int, int]) -> None:
    require(
        min(size) >= MIN_SIDE_PX and max(size) <= MAX_SIDE_PX,
        f"{name} is {size[0]}x{size[1]}; scale it to {MIN_SIDE_PX} to {MAX_SIDE_PX} pixels a side",
    )
