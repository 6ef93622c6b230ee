"""The one module that imports onnxruntime."""

import ctypes
import logging
import os
import platform
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

import numpy as np

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.vision.convnet import ConvNet
from scenegaze.vision.engine_cache import EngineCache
from scenegaze.vision.offline_cores import require_safe_import
from scenegaze.vision.onnx_graph import onnx_graph

# onnxruntime sends telemetry and writes a device id unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
require_safe_import()

import onnxruntime  # noqa: E402

log = logging.getLogger(__name__)

_PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}

# One block for all networks, of which only the pages that are used take memory. Their own arenas
# grow in pieces, and the pieces that a larger input no longer fits in stay resident.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    onnxruntime.OrtArenaCfg({"initial_chunk_size_bytes": 32 << 20}),
)


def installed(providers: Sequence[str]) -> list[str]:
    """Those of `providers` that this build of onnxruntime has."""
    built = onnxruntime.get_available_providers()
    found = [name for name in providers if _PROVIDERS[name] in built]
    require(
        found,
        f"this onnxruntime has no {' or '.join(providers)} provider; install its GPU build, or add "
        '"cpu" to providers under [onnx]',
    )
    return found


class Network:
    """An ONNX graph with one image input, on the first of `providers` that starts.

    provider: the one that is really in use. size: the input's width and height, if they are fixed.
    `dimensions` fixes the graph's named dimensions, so that its shapes are worked out only once.
    `gpu_size` is the width and height that a GPU will be given, if the graph does not fix them.
    """

    def __init__(
        self,
        graph: bytes,
        name: str,
        providers: Sequence[str],
        threads: int,
        dimensions: dict[str, int] | None = None,
        gpu_size: tuple[int, int] | None = None,
        colours: int = 3,
    ) -> None:
        self._name = name
        options = onnxruntime.SessionOptions()
        for dimension, length in (dimensions or {}).items():
            options.add_free_dimension_override_by_name(dimension, length)
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.enable_mem_pattern = bool(dimensions)  # it keeps a plan for every shape ever seen
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.use_env_allocators", "1")
        # One at a time: when the first of a list fails, onnxruntime skips straight to the CPU.
        for provider in installed(providers):
            wanted: list[object] = [_PROVIDERS[provider]]
            if provider == "tensorrt":
                engines = EngineCache(graph)
                wanted = [(_PROVIDERS[provider], engines.open()), _PROVIDERS["cuda"]]
            try:
                with redirect_stdout(sys.stderr):  # it prints its fallbacks among the records
                    self._session = onnxruntime.InferenceSession(graph, options, wanted)
            except Exception as error:  # its errors share no narrower class
                raise ScenegazeError(f"{name} cannot be loaded: {_reason(error)}") from None
            if self._session.get_providers()[0] == _PROVIDERS[provider]:
                self.provider = provider
                break
            log.warning("the %s provider did not start", provider)
        else:
            raise ScenegazeError('no provider started; add "cpu" to providers under [onnx]')
        self._session.disable_fallback()
        self._session._model_bytes = None  # kept only for that fallback
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)  # optimising the graph leaves megabytes of freed heap
        inputs = self._session.get_inputs()
        shape = inputs[0].shape or [1, 3, None, None]
        require(
            len(inputs) == 1
            and len(shape) == 4
            and shape[1] == colours
            and inputs[0].type in _TYPES,
            f"{name} must have one input, of floats with the shape (1, 3, height, width)",
        )
        self._input, self._type = inputs[0].name, _TYPES[inputs[0].type]
        height, width = shape[2:]
        self.size = (width, height) if isinstance(width, int) and isinstance(height, int) else None
        # A GPU's first run can take minutes, which must pass before systemd's watchdog is set.
        if self.provider != "cpu" and (size := self.size or gpu_size):
            self.outputs(np.zeros((1, 3, *size[::-1])))
            if self.provider == "tensorrt":
                engines.keep()

    def __call__(self, blob: np.ndarray) -> np.ndarray:
        return self.outputs(blob)[0]

    def outputs(self, blob: np.ndarray) -> list[np.ndarray]:
        try:
            return self._session.run(None, {self._input: np.asarray(blob, self._type, "C")})
        except Exception as error:
            raise ScenegazeError(f"{self._name} failed to run: {_reason(error)}") from None


class ConvNetRunner:
    """Runs a bundle's network on pictures of one size. It is too small to gain from a GPU."""

    def __init__(self, net: ConvNet, height: int, width: int, threads: int = 1) -> None:
        graph = onnx_graph(net, height, width)
        self._network = Network(graph, "the bundle's network", ["cpu"], threads, colours=1)

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        """(N, height, width, channels) bytes to (N, channels, rows, columns)."""
        return self._network(pictures.reshape(len(pictures), 1, pictures.shape[1], -1))


def _reason(error: Exception) -> str:
    return " ".join(str(error).split())[-200:]
