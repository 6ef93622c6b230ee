import numpy as np

def facing(
    place_m: np.ndarray,
    posterior: np.ndarray,
    origin_deg: np.ndarray,
    lines: np.ndarray,
    margin_deg: float,
    glancing: float,
) -> list[list[float]]: ...
