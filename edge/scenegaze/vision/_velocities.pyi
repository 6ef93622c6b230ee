from collections.abc import Iterable

import numpy as np

def fit(frames: Iterable[tuple], t: float, ids: np.ndarray, box: np.ndarray) -> np.ndarray: ...
