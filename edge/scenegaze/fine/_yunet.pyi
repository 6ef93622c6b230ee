import numpy as np

LIKELIEST: int
LARGEST: int
CENTRAL: int

def planes(bgr: np.ndarray, mirrored: bool) -> np.ndarray: ...
def decode(
    outputs: list[np.ndarray],
    side: int,
    prefer: int,
    sure: float,
    left: float,
    top: float,
    pitch: float,
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray | None]: ...
