"""Keeps the engines that TensorRT builds, since building one takes minutes on a Jetson."""

import hashlib
import os
import shutil
from pathlib import Path


class EngineCache:
    """One network's engines. Each graph has its own folder, because onnxruntime names an engine
    by the graph's tensors alone, and would reuse it for a model with other weights.

    Engines are reused only if the last start ended in `keep`. So one that a power cut has torn,
    or that a newer TensorRT refuses, costs one start and is then built again.
    """

    def __init__(self, graph: bytes) -> None:
        caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
        self._folder = caches / "scenegaze" / "tensorrt" / hashlib.sha256(graph).hexdigest()[:16]
        self._proof = self._folder / "has-run"

    def open(self) -> dict[str, str]:
        """The TensorRT provider's options."""
        if self._proof.exists():
            self._proof.unlink()
        else:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True, exist_ok=True)
        return {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(self._folder)}

    def keep(self) -> None:
        """Call it once the network has run."""
        self._proof.touch()
