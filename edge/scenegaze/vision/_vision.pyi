import numpy as np

SEARCH_SHIFTS: int
TEMPLATE_SPAN: int

def compare(
    now: np.ndarray,
    before: np.ndarray,
    background: np.ndarray,
    moving: np.ndarray,
    foreground: np.ndarray,
) -> None: ...
def score_heads(
    frame: np.ndarray,
    background: np.ndarray,
    patches: np.ndarray,
    taps: np.ndarray,
    out: np.ndarray,
) -> None: ...
