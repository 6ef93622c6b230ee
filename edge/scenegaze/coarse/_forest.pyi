import numpy as np

HOG_FEATURES: int
ALL_FEATURES: int
WINDOW_PIXELS: int

def tree_codes(heads: np.ndarray, tests: np.ndarray, out: np.ndarray) -> None: ...
def sum_leaves(
    codes: np.ndarray,
    row_of_code: np.ndarray,
    leaves: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
) -> None: ...
