import numpy as np

def facing(
    place_m: np.ndarray,
    posterior: np.ndarray,
    origin_deg: np.ndarray,
    walk_deg: list[float],
    habit: np.ndarray,
    lines: np.ndarray,
    margin_deg: float,
    margin_m: float,
    glancing: float,
) -> list[list[float | None]]: ...
