"""A real Slurm and sshd on loopback, through tests/lab/slurm-lab."""

import os
import pwd
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.tools import SLURM_ROOT, free_ports, missing, need, until

SCRIPT = Path(__file__).parents[1] / "lab" / "slurm-lab"
EAGER = os.environ.get("HPCCONSOLE_TEST_EAGER") != "0"


def slurm_version():
    """The release that labs run, such as (24, 11)."""
    need("slurmd")
    number = subprocess.check_output(["slurmd", "-V"], text=True).split()[-1]
    return tuple(map(int, number.split(".")[:2]))


def _can_log_in():
    try:
        shell = pwd.getpwuid(os.getuid()).pw_shell
    except KeyError:
        return False
    return Path(shell).name not in ("nologin", "false")


class Lab:
    """The Slurm that HPCCONSOLE_TEST_SLURM names, or else the system's.

    `extra` is more lines for slurm.conf, and `leaf` the nodes on a leaf switch. An eager lab starts
    jobs at once; any other has Slurm's default scheduler settings.
    """

    def __init__(self, nodes=4, extra="", *, accounting=False, leaf=0, eager=EAGER):
        need("slurmctld", "slurmd", "sbatch", "munged", "munge", "sshd", "ssh", "ssh-keygen")
        if not _can_log_in():
            missing("the lab's sshd needs an account with a login shell")
        if accounting:
            need("slurmdbd", "mariadbd", "mariadb-install-db", "mariadb-admin")
        self.version = slurm_version()
        port = free_ports(nodes + 8)
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-lab-", dir="/tmp"))  # sockets: keep short
        self.folder.chmod(0o755)
        self._settings = {
            "SLURM_LAB_PORT": str(port),
            "SLURM_LAB_DIR": str(self.folder),
            "SLURM_LAB_NODES": str(nodes),
            "SLURM_LAB_EXTRA": extra,
            "SLURM_LAB_ACCT": str(int(accounting)),
            "SLURM_LAB_LEAF": str(leaf),
            "SLURM_LAB_EAGER": str(int(eager)),
            "SLURM_LAB_ROOT": SLURM_ROOT,
        }
        self.env = dict(word.split("=", 1) for word in self.control("env").split()[1:])
        self.env.pop("PATH", None)  # ours has this Slurm already, and a user's has stand-ins too
        self.ssh_config = self.env["SLURM_LAB_SSH_CONFIG"]
        self.ssh_port = port + 7

    def __enter__(self):
        try:
            self.control("up")
        except BaseException:
            self.control("down")
            raise
        return self

    def __exit__(self, *_):
        self.control("down")

    def control(self, verb):
        env = os.environ | self._settings
        return subprocess.check_output([SCRIPT, verb], env=env, text=True)

    def __call__(self, *argv):
        """Runs one of Slurm's commands."""
        env = os.environ | self.env
        return subprocess.check_output(argv, env=env, text=True, errors="replace").strip()

    def need_pmix(self):
        if os.environ.get("HPCCONSOLE_TEST_SLURM"):
            pytest.skip("an unpacked Slurm has no PMIx")
        if "MpiDefault=pmix" not in Path(self.env["SLURM_CONF"]).read_text():
            missing("this Slurm has no PMIx")

    def jobs(self, layout="%i", states="PD,R,CG"):
        return self("squeue", "-h", "-r", "-t", states, "-o", layout).splitlines()

    def clear(self):
        self("scancel", "--quiet", "--user", str(os.getuid()))
        until(lambda: not self.jobs())

    def pid(self, daemon):
        return int((self.folder / "run" / f"{daemon}.pid").read_text())

    @contextmanager
    def stopped(self, daemon):
        pid = self.pid(daemon)
        os.kill(pid, signal.SIGTERM)
        command = Path(f"/proc/{pid}/cmdline")
        until(lambda: not command.exists() or not command.read_bytes())
        try:
            yield
        finally:
            self.control("up")

    @contextmanager
    def node_in_state(self, node, state):
        self("scontrol", "update", f"nodename={node}", f"state={state}", "reason=bad DIMM")
        try:
            yield
        finally:
            with suppress(subprocess.CalledProcessError):  # a downed node comes back by itself
                self("scontrol", "update", f"nodename={node}", "state=resume")
            if state == "down":  # a fresh slurmd registers at once; the old one waits to be pinged
                with self.stopped(node):
                    pass
            until(lambda: self("sinfo", "-h", "-p", "debug", "-n", node, "-o", "%t") == "idle")
