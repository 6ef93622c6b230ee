import numpy as np

from scenegaze.coarse.chain import ChainModel

STEP_REACH: int
MAX_GAP_S: float

def summarise(p: np.ndarray, out: np.ndarray) -> None: ...
def smooth(model: ChainModel, *arrays: np.ndarray) -> None: ...
