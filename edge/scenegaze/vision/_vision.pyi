import numpy as np

TEMPLATE_SPAN: int

def compare(
    now: np.ndarray,
    before: np.ndarray,
    background: np.ndarray,
    moving: np.ndarray,
    foreground: np.ndarray,
) -> None: ...
def find_heads(
    frame: np.ndarray,
    background: np.ndarray,
    patches: np.ndarray,
    taps: np.ndarray,
    stray_x: float,
    stray_y: float,
    jump: float,
    worth: float,
    offsets: np.ndarray,
) -> None: ...
def peaks(maps: np.ndarray, least: float, out: np.ndarray) -> int: ...
