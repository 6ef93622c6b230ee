"""Densities over yaw, from -90 to 90 degrees in steps of one."""

import numpy as np

from scenegaze.fine.cues import POSES_DEG

ANGLES_DEG = np.arange(-90, 91, dtype=np.float32)
# Half the step between poses: the narrowest kernel under which two neighbouring poses make one
# peak, so that the estimate glides between them and does not hop.
KERNEL_DEG = 7.5
KERNELS = np.exp(-0.5 * ((ANGLES_DEG - POSES_DEG[:, None]) / KERNEL_DEG) ** 2) + np.float32(1e-9)


def peak_deg(density: np.ndarray) -> float:
    """The paper's MAP estimate, placed between whole degrees by a parabola."""
    top = int(density.argmax())
    if not 0 < top < len(density) - 1:
        return float(ANGLES_DEG[top])
    low, peak, high = density[top - 1 : top + 2].tolist()
    return top - 90 + 0.5 * (high - low) / (2 * peak - low - high + 1e-12)


def confidence(density: np.ndarray, yaw_deg: float) -> float:
    """The chance that the truth lies within 22.5 degrees."""
    return min(1.0, float(density[np.abs(ANGLES_DEG - yaw_deg) <= 22.5].sum()))
