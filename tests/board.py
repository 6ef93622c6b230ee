"""A board in a folder: the real installer, run offline under --root, and its two users."""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import scenegaze
import scenegaze_trainer
from builders import needs, unavailable

FIRMWARE = Path(__file__).parents[1] / "firmware_config"
LOGIN, STRANGER = "integrator", "stranger"
# The system's own, because other users cannot enter the home folder that ours may lie in.
PYTHON = f"/usr/bin/python3.{sys.version_info.minor}"


def _wheel_name(name):
    return canonicalize_name(name).replace("-", "_")


def write_wheel(folder, name, version, files):
    """`files` gives a path or the text for each name in the wheel; METADATA is one of them."""
    stem = f"{_wheel_name(name)}-{version}"
    files = {**files, "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n", "RECORD": ""}
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for inside, content in files.items():
            if inside in ("METADATA", "WHEEL", "RECORD", "entry_points.txt"):
                inside = f"{stem}.dist-info/{inside}"
            data = content.read_bytes() if isinstance(content, Path) else content
            wheel.writestr(inside, data)


def repack(folder, name="scenegaze", extras=("mqtt", "metrics")):
    """Wheels of an installed distribution and of all that it needs, so that nothing is fetched."""
    if any(folder.glob(f"{_wheel_name(name)}-*")):
        return
    found = metadata.distribution(name)
    files = {"METADATA": found.read_text("METADATA") or found.read_text("PKG-INFO")}
    if name == "scenegaze":
        files["entry_points.txt"] = found.read_text("entry_points.txt")
        for package in (Path(module.__file__).parent for module in (scenegaze, scenegaze_trainer)):
            for path in filter(Path.is_file, package.rglob("*")):
                files[str(path.relative_to(package.parent))] = path
    else:
        files |= {
            str(f): f.locate() for f in found.files if not f.parts[0].endswith(("..", "info"))
        }
    unused = {"__pycache__", "tests", "transformers", "quantization"}  # slow to compile
    kept = {inside: path for inside, path in files.items() if not unused & {*Path(inside).parts}}
    write_wheel(folder, name, found.version, kept)
    for need in map(Requirement, found.requires or ()):
        if not need.marker or any(need.marker.evaluate({"extra": e}) for e in ("", *extras)):
            repack(folder, need.name, need.extras)


class Board:
    """Its users are known only to `root`/etc/passwd: LOGIN, STRANGER and, once it is installed,
    scenegaze."""

    def __init__(self, folder, models):
        self.root, self.wheels, self.models = folder / "root", folder / "wheels", models
        self.command = self.root / "usr/local/bin/scenegaze"
        self.wheels.mkdir()
        (self.root / "etc").mkdir(parents=True)
        for table in ("passwd", "group"):
            shutil.copy(f"/etc/{table}", self.root / "etc")
        for number, user in enumerate((LOGIN, STRANGER), 50001):
            home = self.root / "home" / user
            home.mkdir(parents=True)
            os.chown(home, number, number)
            with (self.root / "etc/passwd").open("a") as passwd:
                passwd.write(f"{user}:*:{number}:{number}::{home}:/bin/sh\n")
            with (self.root / "etc/group").open("a") as group:
                group.write(f"{user}:x:{number}:\n")

    def installer(self, *arguments, **options):
        given = "--root", self.root, "--python", PYTHON, "--wheels", self.wheels, "--login", LOGIN
        argv = FIRMWARE / "install.sh", *given, "--models", self.models, *arguments
        return subprocess.run([*map(str, argv)], capture_output=True, text=True, **options)

    def install(self, *arguments):
        if not any(self.wheels.glob("scenegaze-*")):
            repack(self.wheels)
            repack(self.wheels, "pip")
        done = self.installer(*arguments)
        assert done.returncode == 0, done.stderr
        return done

    def config(self, name="main"):
        return self.root / f"etc/scenegaze/{name}.toml"

    def state(self, name="main"):
        return self.root / f"var/lib/scenegaze/{name}"

    def table(self, name):
        rows = (line.split(":") for line in (self.root / "etc" / name).read_text().splitlines())
        return {row[0]: row for row in rows}

    def as_user(self, user):
        """Keyword arguments for `subprocess`, with the user's groups and an empty environment."""
        _, _, uid, gid, _, home, _ = self.table("passwd")[user]
        groups = [int(row[2]) for row in self.table("group").values() if user in row[3].split(",")]
        return {
            "user": int(uid),
            "group": int(gid),
            "extra_groups": groups,
            "umask": 0o022,
            "cwd": self.root,
            "env": {"HOME": home, "PATH": f"{self.command.parent}:/usr/bin:/bin"},
        }

    def unit(self, key, name="main"):
        """The words that the installed unit gives for one of its settings."""
        text = (self.root / "etc/systemd/system/scenegaze@.service").read_text().replace("%i", name)
        lines = (line.partition("=") for line in text.splitlines())
        return [word for found, _, value in lines if found == key for word in value.split()]

    def start(self, name="main", wrapper=(), env=(), **options):
        """The service's process, with the unit's command, user, umask and environment."""
        settings = self.as_user(*self.unit("User"))
        settings["env"] |= dict(pair.split("=") for pair in self.unit("Environment", name))
        settings["env"] |= dict(env)
        settings |= {"umask": int(*self.unit("UMask"), 8), "cwd": self.state(name)}
        return subprocess.Popen([*wrapper, *self.unit("ExecStart", name)], **settings, **options)

    def with_its_users(self, *argv):
        """A command line, such as sshd's, that sees the board's users in place of the machine's."""
        binds = [f"mount --bind {self.root}/etc/{t} /etc/{t}" for t in ("passwd", "group")]
        script = " && ".join([*binds, 'exec "$@"'])
        return [needs("unshare"), "--mount", "sh", "-c", script, "sh", *map(str, argv)]


@contextmanager
def blank_board(shared):
    """Not under pytest's own folder, which is closed to other users."""
    if os.geteuid():
        unavailable("needs root, to act as other users")
    needs("systemd-sysusers")
    needs(PYTHON)
    with tempfile.TemporaryDirectory(prefix="board-") as folder:
        Path(folder).chmod(0o755)
        yield Board(Path(folder), shared / "models")
