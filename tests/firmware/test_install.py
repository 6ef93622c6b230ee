"""The installer, run for real and offline under --root."""

import os
import re
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

from board import LOGIN, PYTHON, STRANGER, blank_board, repack, write_wheel
from builders import needs, wait_for
from running import HttpCamera
from scenegaze.config.schema import load_config
from scenegaze.daemon.control import Control, NotRunningError
from scenegaze.vision import downloads

pytestmark = pytest.mark.slow

SOURCE = 'rtsp://admin:${DOOR}@127.0.0.1/a"b\\c&d@NAME@'


@pytest.fixture(scope="module")
def board(shared):
    with blank_board(shared) as board:
        (board.root / "proc/device-tree").mkdir(parents=True)
        (board.root / "proc/device-tree/model").write_text("Raspberry Pi Zero 2 W Rev 1.0\0")
        board.install()
        board.install("door", f"--source={SOURCE}", "--profile", "pi5")
        yield board


@pytest.fixture
def blank(shared):
    with blank_board(shared) as board:
        yield board


def may(board, user, script):
    return not subprocess.run(["sh", "-ec", script], **board.as_user(user)).returncode


def files(*folders):
    return {path: path.read_bytes() for f in folders for path in f.rglob("*") if path.is_file()}


def metadata(name, version, *needs):
    lines = "Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"
    return {"METADATA": "\n".join([*lines, *(f"Requires-Dist: {need}" for need in needs), ""])}


def test_each_camera_gets_a_config_from_its_profile(board):
    main, door = (load_config(board.config(name), {}) for name in ("main", "door"))
    assert (main.source, main.capture.width) == ("rpicam", 640)
    assert (main.capture.mode, main.keypoints.calls_per_s) == ("1640:1232", 1)
    assert (door.source, door.capture.width) == (SOURCE, 1280)
    assert (door.state_dir, door.stdout) == (str(board.state("door")), False)
    assert re.fullmatch(r".+-door-[0-9a-f]{4}", door.camera.name)
    for model in downloads.ALL:
        assert model.matches((board.root / main.model_dir / model.name).read_bytes())
    enabled = board.root.glob("etc/systemd/system/multi-user.target.wants/*")
    assert sorted(link.name for link in enabled) == [
        "scenegaze@door.service",
        "scenegaze@main.service",
    ]


def test_the_service_and_the_login_share_files_and_others_get_nothing(board):
    config, state = board.config(), board.state()
    assert may(board, LOGIN, f"cp {config} {config}.new; mv {config}.new {config}")
    assert may(board, LOGIN, f"umask 007; echo a >{state}/shared")
    assert may(board, "scenegaze", f"cat {config} >>{state}/shared; rm {state}/shared")
    assert "scenegaze" in board.table("group")["video"][3].split(",")
    for path in (config, config.with_name("secrets.env"), state):
        assert not may(board, STRANGER, f"ls {path}")
    for user in ("scenegaze", LOGIN):
        assert may(board, user, "scenegaze --version")
        assert not may(board, user, f"touch {board.root}/opt/scenegaze/bin/x")


def test_the_unit_is_valid_and_hardened(board):
    unit = board.root / "etc/systemd/system/scenegaze@.service"
    analyze = needs("systemd-analyze")
    for check in (["verify", "--recursive-errors=no"], ["security", "--offline=true"]):
        done = subprocess.run([analyze, *check, unit], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", done.stdout)[1]) <= 3


def system_calls(names):
    """With each of systemd's @groups spelled out."""
    for name in names:
        if name.startswith("@"):
            listing = subprocess.check_output(
                ["systemd-analyze", "syscall-filter", name], text=True
            )
            yield from system_calls(re.findall(r"(?m)^ +([@\w-]+)$", listing))
        else:
            yield name


def frames_taken(state):
    try:
        return Control(state / "control").status().frames
    except NotRunningError:
        return 0


def test_the_daemon_asks_for_nothing_that_its_unit_forbids(board):
    state, config, trace = board.state(), board.config(), board.state() / "trace"
    original = config.read_text()
    with HttpCamera([np.full((240, 320, 3), (90, 120, 150), np.uint8)]) as camera:
        extra = "[record]\nenabled = true\n[events]\nreserve_mb = 1\n"
        config.write_text(original.replace('"rpicam"', f'"{camera.url}"') + extra)
        wrapper = needs("strace"), "--daemonize", "--follow-forks", "--output", trace
        with board.start(wrapper=wrapper) as daemon:
            try:
                wait_for(lambda: frames_taken(state) > 5)
            finally:
                daemon.send_signal(signal.SIGTERM)
    wait_for(lambda: re.search(rf"(?m)^{daemon.pid} +\+\+\+ exited with 0", trace.read_text()))
    text = trace.read_text()
    config.write_text(original)

    calls = set(re.findall(r"(?m)^\d+ +(\w+)\(", text))
    assert calls & {"adjtimex", "clock_adjtime"}
    assert not calls - set(system_calls(board.unit("SystemCallFilter")))
    assert set(re.findall(r" socket\((AF_\w+)", text)) <= {*board.unit("RestrictAddressFamilies")}
    written = re.findall(r'(?:openat\(\w+, |mkdir\()"(/[^"]*)", (?:0|O_WRONLY|O_RDWR)', text)
    assert written and all(path.startswith((f"{board.root}/var/", "/dev/")) for path in written)


@pytest.mark.parametrize("where", ["system", "kit"])
def test_a_gpu_build_is_used_in_place_of_the_cpus(board, blank, where):
    for wheel in board.wheels.iterdir():
        shutil.copy(wheel, blank.wheels)
    with zipfile.ZipFile(next(blank.wheels.glob("onnxruntime-*"))) as cpu:
        gpu = {name: cpu.read(name) for name in cpu.namelist() if "dist-info" not in name}
    write_wheel(blank.wheels, "onnxruntime-gpu", "1.20", gpu | metadata("onnxruntime-gpu", "1.20"))
    python = Path(PYTHON)
    if where == "system":  # a second system Python, which shares the first's standard library
        prefix = blank.root / "python"
        (prefix / "bin").mkdir(parents=True)
        library = f"lib/{python.name}"
        shutil.copytree(f"/usr/{library}", prefix / library, True, copy_function=os.symlink)
        python = shutil.copy(python, prefix / "bin")
        ask = python, "-c", "import site; print(site.getsitepackages()[0], end='')"
        wheel = next(blank.wheels.glob("onnxruntime_gpu-*"))
        shutil.unpack_archive(wheel, subprocess.check_output(ask, text=True), "zip")
        wheel.unlink()
    assert "your GPU build" in blank.install("--python", python).stderr
    found = [path.name for path in blank.root.glob("opt/scenegaze/lib/*/*/onnxruntime*-info")]
    assert found == ([] if where == "system" else ["onnxruntime_gpu-1.20.dist-info"])


def test_a_failed_upgrade_leaves_the_old_version_running(board, tmp_path):
    write_wheel(tmp_path, "scenegaze", "99", metadata("scenegaze", "99", "numpy>=999"))
    repack(tmp_path, "pip")
    done = board.installer("--wheels", tmp_path)
    assert done.returncode == 1 and "is in place again" in done.stderr
    assert may(board, "scenegaze", "scenegaze --version")
    assert [path.name for path in (board.root / "opt").iterdir()] == ["scenegaze"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["../x"], "a camera's name"),
        (["third"], "say which with --source"),
        (["door", "--source", "rpicam"], "edit the config"),
        (["third", "--source", "rpicam", "--profile", "pi9"], "no profile 'pi9'"),
        (["--login", "nobody-here"], "no user 'nobody-here'"),
        (["--source"], "needs a value"),
        (["door", "--purge"], "removes every camera"),
    ],
)
def test_mistaken_options_change_nothing(board, arguments, message):
    before = files(board.root / "etc", board.root / "var")
    done = board.installer(*arguments)
    assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1
    assert files(board.root / "etc", board.root / "var") == before


@pytest.mark.parametrize("message", ["32-bit", "JetPack 4 and 5", "not Python 3.10"])
def test_unsupported_systems_are_refused(blank, tmp_path, message):
    arguments = []
    if message == "32-bit":
        (tmp_path / "getconf").write_text("#!/bin/sh\necho 32\n")
        (tmp_path / "getconf").chmod(0o755)
    elif "JetPack" in message:
        (blank.root / "etc/nv_tegra_release").write_text("# R35 (release), REVISION: 4.1\n")
    else:
        arguments = "--python", tmp_path / "python3.8"
    done = blank.installer(*arguments, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert done.returncode == 1 and message in done.stderr
    assert not (blank.root / "opt").exists()


def test_upgrade_and_uninstall_keep_what_is_the_users_and_purge_does_not(board):
    """The last of this module's tests, since it takes the board apart."""
    opt, kept = board.root / "opt/scenegaze", (board.config().parent, board.state().parent)
    (board.state() / "events").mkdir(exist_ok=True)
    for path in (board.state() / "events/a", board.state() / "bundle.gaze", opt / "models/my.onnx"):
        path.write_text("mine")
    # As the last release wrote it. A sensor's mode would change the view, so none may be added.
    board.config().write_text(re.sub(r"(?m)^mode = .*", "# mine", board.config().read_text()))
    switched_off = board.root / "etc/systemd/system/multi-user.target.wants/scenegaze@door.service"
    switched_off.unlink()
    before = files(*kept, opt / "models")

    # The user has put a GPU build in the CPU build's place, and a power cut hit the last upgrade.
    site = next(opt.glob("lib/*/site-packages"))
    cpu_build = next(site.glob("onnxruntime-*.dist-info"))
    (cpu_build / "METADATA").write_text(metadata("onnxruntime-gpu", "1.20")["METADATA"])
    cpu_build.rename(site / "onnxruntime_gpu-1.20.dist-info")
    with (site / "onnxruntime/__init__.py").open("a") as module:
        module.write("\n# for the GPU\n")
    opt.rename(opt.with_suffix(".old"))
    (opt / "bin").mkdir(parents=True)
    (opt.with_suffix(".old") / site.relative_to(opt) / "scenegaze/client.py").write_text("older")

    assert "your GPU build" in board.install().stderr
    assert (site / "onnxruntime/__init__.py").read_text().endswith("# for the GPU\n")
    assert not list(site.glob("onnxruntime-*"))
    assert may(board, "scenegaze", "scenegaze --version")
    assert files(*kept, opt / "models") == before and not switched_off.is_symlink()

    board.install("--uninstall")
    assert files(*kept, opt) == before
    assert not board.command.is_symlink() and not list(board.root.rglob("scenegaze@*"))
    board.install("--purge")
    assert not list(board.root.rglob("scenegaze*"))
    assert "scenegaze" not in {**board.table("passwd"), **board.table("group")}
