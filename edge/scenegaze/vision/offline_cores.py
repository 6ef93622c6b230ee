"""Some releases of onnxruntime abort on import on an ARM processor that has a core switched off,
as a Jetson's lower power modes have (microsoft/onnxruntime#24221). An abort cannot be caught."""

import platform
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from scenegaze.base.errors import require

# Found by importing PyPI's wheels under QEMU with four of eight cores off.
_FIRST_FAULTY, _FIRST_MENDED = (1, 19), (1, 27)
_BUILDS = "onnxruntime", "onnxruntime-gpu"
_TRIAL = "import os, onnxruntime; os._exit(0)"


def require_safe_import(cpus: Path = Path("/sys/devices/system/cpu")) -> None:
    """Call it before importing onnxruntime. Whether a faulty release aborts depends on how it was
    compiled, so it is tried in another process."""
    if platform.machine() != "aarch64" or not (cpus / "online").exists():
        return
    online, present = ((cpus / name).read_text().strip() for name in ("online", "present"))
    if online != present and (version := _faulty_version()):
        trial = subprocess.run([sys.executable, "-c", _TRIAL], capture_output=True)
        require(
            trial.returncode >= 0,
            f"onnxruntime {version} crashes while cores are off, and only {online} of {present} "
            "are on; choose a power mode that uses them all (on a Jetson, see `sudo nvpmodel -q` "
            "and `sudo nvpmodel -m MODE`), or install onnxruntime 1.18, or {}.{} or later".format(
                *_FIRST_MENDED
            ),
        )


def _faulty_version() -> str | None:
    for build in _BUILDS:
        for found in metadata.distributions(name=build):
            if _FIRST_FAULTY <= tuple(map(int, found.version.split(".")[:2])) < _FIRST_MENDED:
                return found.version
    return None
