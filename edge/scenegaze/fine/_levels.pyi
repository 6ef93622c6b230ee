import numpy as np

PROJECTED: int
STATISTICS: int

def quantise(points: np.ndarray, centres: np.ndarray, words: np.ndarray) -> None: ...
def pool(
    rows: np.ndarray,
    projection: np.ndarray,
    centres: np.ndarray,
    statistics: np.ndarray,
    out: np.ndarray,
) -> None: ...
def tree_codes(
    values: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    out: np.ndarray,
) -> None: ...
def spread(p: np.ndarray, step: np.ndarray, out: np.ndarray) -> None: ...
def kernel_density(
    poses: np.ndarray, centres: np.ndarray, kernel: float, out: np.ndarray
) -> None: ...
def peak(density: np.ndarray) -> float: ...
