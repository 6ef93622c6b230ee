import numpy as np

from scenegaze.records import Person

ALONG_DEG: float
ARMS_LENGTH_M: float
GLANCING_DEG: float
MARGIN_DEG: float
MARGIN_M: float

def facing(
    people: list[Person],
    place_m: np.ndarray,
    posterior: np.ndarray,
    origin_deg: np.ndarray,
    habit: np.ndarray,
    lines: np.ndarray,
    names: tuple[str, ...],
) -> list[dict[str, float] | None]: ...
