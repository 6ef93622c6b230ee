"""A real sshd on loopback, with keys, a config and known hosts of its own."""

import getpass
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from builders import free_port, listens, needs, wait_for


@dataclass
class Server:
    folder: Path
    port: int
    user: str

    @property
    def config(self):
        return self.folder / "ssh_config"

    def add_host(self, name, *lines):
        """Another name for this server, or with a Port among `lines` for something else."""
        usual = [
            "HostName 127.0.0.1",
            f"Port {self.port}",
            f"User {self.user}",
            "HostKeyAlias board",
            f"IdentityFile {self.folder}/login",
            "IdentitiesOnly yes",
            "IdentityAgent none",
            f"UserKnownHostsFile {self.folder}/known_hosts",
            "GlobalKnownHostsFile none",
            "KexAlgorithms curve25519-sha256",  # the quickest
        ]
        with self.config.open("a") as config:
            config.write("\n  ".join([f"Host {name}", *lines, *usual]) + "\n")

    def add_board(self, name, configs, *lines):
        """A host whose cameras are those in the folder `configs`."""
        self.add_host(name, f"SetEnv SCENEGAZE_CONFIG={configs}", *lines)


@contextmanager
def sshd(user=None, programs=Path(sys.executable).parent, wrap=lambda *argv: argv):
    """`programs` is the folder in which a login finds scenegaze."""
    program, keygen = needs("sshd"), needs("ssh-keygen")
    if not os.geteuid():
        Path("/run/sshd").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="sshd-") as name:
        server = Server(Path(name), free_port(), user or getpass.getuser())
        server.folder.chmod(0o755)  # sshd reads the login's key as that user
        for key in ("host", "login"):
            subprocess.run([keygen, "-qted25519", "-N", "", "-f", f"{name}/{key}"], check=True)
        Path(name, "known_hosts").write_text("board " + Path(name, "host.pub").read_text())
        Path(name, "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{server.port}\n"
            f"HostKey {name}/host\n"
            f"AuthorizedKeysFile {name}/login.pub\n"
            f"AllowUsers {server.user}\n"
            f"SetEnv PATH={programs}:/usr/bin:/bin OPENBLAS_NUM_THREADS=1\n"
            "AcceptEnv SCENEGAZE_*\n"
            "AuthenticationMethods publickey\n"
            "PermitUserRC no\nStrictModes no\nUsePAM no\nPidFile none\nMaxStartups 100\n"
        )
        argv = wrap(program, "-D", "-E", f"{name}/log", "-f", f"{name}/sshd_config")
        with subprocess.Popen(argv) as process:
            try:
                wait_for(lambda: process.poll() is not None or listens(server.port))
                assert process.poll() is None, Path(name, "log").read_text()
                yield server
            finally:
                process.terminate()
