"""The steps of install.sh that need Python. It runs them with the service's own venv."""

import json
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib import invalidate_caches, metadata
from pathlib import Path

EXTRAS = "mqtt", "metrics"
GPU_BUILD = "onnxruntime-gpu"


def _version(python: str, name: str) -> str:
    """Of the distribution as that Python sees it, outside any home folder; empty if it has none."""
    code = f"import importlib.metadata as m; print(m.version({name!r}))"
    return subprocess.run([python, "-I", "-c", code], capture_output=True, text=True).stdout.strip()


def _requirements(without: str) -> list[str]:
    """What the installed scenegaze needs on a board, but for one distribution."""
    invalidate_caches()
    needs = []
    for line in metadata.requires("scenegaze") or ():
        need, _, marker = line.partition(";")
        if re.match(rf"{without}\b", need):
            continue
        if "extra" not in marker:
            needs.append(line)  # pip judges any condition, such as the processor's kind
        elif any(f'"{extra}"' in marker for extra in EXTRAS):
            needs.append(need)
    return needs


def libraries(system_python: str, origin: str) -> None:
    """Installs from a folder of wheels, offline, or else from a clone and the package index."""
    folder = Path(origin).resolve()
    is_clone = (folder / "pyproject.toml").is_file()
    offline = [] if is_clone else ["--no-index", "--find-links", str(folder)]
    pip = [f"{wheel}/pip" for wheel in sorted(folder.glob("pip-*.whl"))][:1] or ["-m", "pip"]
    if (
        len(pip) > 1
        and subprocess.run([sys.executable, "-m", "ensurepip"], capture_output=True).returncode
    ):
        sys.exit("scenegaze: error: this Python has no pip; run `apt install python3-venv`")

    def run_pip(*arguments: str) -> None:
        quiet = "--quiet", "--no-cache-dir", "--disable-pip-version-check"
        isolated = ["--isolated"] if offline else []
        if subprocess.run([sys.executable, "-I", *pip, *isolated, *quiet, *arguments]).returncode:
            kit = "use a kit for Python {}.{} on this processor".format(*sys.version_info)
            advice = kit if offline else "check the network, and that gcc and python3-dev are there"
            sys.exit(f"scenegaze: error: pip failed, as it says above; {advice}")

    # pip does not know that the GPU build is onnxruntime, and would write the CPU's over it.
    in_venv = _version(sys.executable, GPU_BUILD)
    brought = [str(wheel) for wheel in folder.glob("onnxruntime_gpu-*.whl") if not in_venv]
    in_system = not (in_venv or brought) and _version(system_python, GPU_BUILD)
    if (brought or in_system) and _version(sys.executable, "onnxruntime"):
        run_pip("uninstall", "--yes", "onnxruntime")
    if in_system:
        settings = Path(sys.prefix, "pyvenv.cfg")
        settings.write_text(settings.read_text().replace("packages = false", "packages = true"))

    with tempfile.TemporaryDirectory() as scratch:
        own = "scenegaze"
        if is_clone:  # a copy, because building would leave root's files in the clone
            ignored = shutil.ignore_patterns(".*", "build", "dist", "*.so")
            own = shutil.copytree(folder, f"{scratch}/clone", ignore=ignored)
        run_pip("install", *offline, "--force-reinstall", "--no-deps", own)
    has_gpu = bool(in_venv or brought or in_system)
    needs = ["pip", *brought] if offline and len(pip) == 1 else brought
    needs += _requirements(without="onnxruntime" if has_gpu else "scenegaze")
    if has_gpu:  # it may be compiled for NumPy 1 only, as JetPack 6's is
        numpy = _version(sys.executable, "numpy") or ("1" if sys.version_info < (3, 11) else "")
        needs += ["numpy<2"] if numpy.startswith("1") else []
        print("scenegaze: using your GPU build of onnxruntime", file=sys.stderr)
    run_pip("install", *offline, *needs)


def models(target: str, origin: str) -> None:
    """Puts a board's models in place, from a folder or by download, and loads them."""
    from scenegaze.config.vision import KeypointsConfig
    from scenegaze.vision import downloads
    from scenegaze.vision.keypoints import KeypointModel
    from scenegaze.vision.runtime import Network

    folder = Path(target)
    for model in downloads.ALL:
        if origin:
            model.read(Path(origin))
        downloads.fetch(model, folder, Path(origin).resolve().as_uri() if origin else None)
    Network(downloads.YOLOX_NANO.read(folder), "the detector", ["cpu"], 1)
    KeypointModel(KeypointsConfig(), folder)


def check(path: str) -> None:
    from scenegaze.config.schema import load_config

    load_config(Path(path), {})


def config(name: str, profile: str, source: str) -> None:
    """Fills in the template on stdin."""
    from scenegaze.config.address import is_live
    from scenegaze.config.schema import parse_config

    settings = Path(profile).read_text().strip()
    if source:
        source = source if is_live(source) else str(Path(source).resolve())
        line = f"source = {json.dumps(source, ensure_ascii=False)}"
        settings = re.sub(r"(?m)^source = .*", lambda _: line, settings)
    # Boards are often all called raspberrypi.
    camera = f"{socket.gethostname().partition('.')[0][:40]}-{name}-{secrets.token_hex(2)}"
    fields = {"NAME": name, "CAMERA": camera, "PROFILE": settings}
    text = re.sub(r"@([A-Z]+)@", lambda mark: fields[mark[1]], sys.stdin.read())
    parse_config(text, Path(f"{name}.toml"), {})
    print(text, end="")


if __name__ == "__main__":
    step, *arguments = sys.argv[1:]
    if step == "libraries":
        libraries(*arguments)
    else:
        from scenegaze.base.errors import ScenegazeError

        steps: dict[str, Callable[..., None]] = {"models": models, "check": check, "config": config}
        try:
            steps[step](*arguments)
        except (ScenegazeError, OSError) as error:
            sys.exit(f"scenegaze: error: {error}")
