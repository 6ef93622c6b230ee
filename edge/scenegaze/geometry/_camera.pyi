import numpy as np

STATURE_M: float
FAR_M: float

def rays(model: np.ndarray, x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None: ...
def sights(model: np.ndarray, box: np.ndarray, out: np.ndarray) -> None: ...
def ground(
    model: np.ndarray, box: np.ndarray, rate: np.ndarray, cut_off: np.ndarray, out: np.ndarray
) -> None: ...
