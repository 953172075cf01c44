"""Small helpers for tests."""

import os
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

os.environ["PATH"] += ":/usr/sbin"
if SLURM_ROOT := os.environ.get("HPCCONSOLE_TEST_SLURM", ""):
    os.environ["PATH"] = f"{SLURM_ROOT}/bin:{os.environ['PATH']}"

_PORTS = range(20000, 32000)  # below those that the kernel hands out
_BLOCK = 100
_claims = []
_unused_ports = []


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            missing(f"{program} is not installed")


def missing(why):
    """A skip on a developer's machine, and a failure under .ci/run, which installs everything."""
    if os.environ.get("HPCCONSOLE_TEST_STRICT"):
        pytest.fail(why)
    skip = pytest.skip.Exception(why, allow_module_level=True)
    skip.runs_in_ci = True  # for the closing summary
    raise skip


def shared(name):
    """A path in the folder of other people's data that may lie beside the checkout."""
    beside = Path(__file__).parents[3] / "shared"
    path = Path(os.environ.get("HPCCONSOLE_TEST_SHARED", beside), name)
    if not path.exists():
        pytest.skip(f"../shared/{name} is absent", allow_module_level=True)
    return path


def with_peak(path):
    """Words before a command that leave its peak memory, in KiB, in a file.

    Measured from here, a child's peak would begin at this process's own size.
    """
    code = (
        "import resource as r, subprocess, sys; code = subprocess.call(sys.argv[2:]); "
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss, file=open(sys.argv[1], 'w')); exit(code)"
    )
    return [sys.executable, "-c", code, str(path)]


def until(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, f"still not so after {seconds} s"
        time.sleep(0.05)
    return result


def free_ports(count):
    """The first of so many free loopback ports, which no other test process is given."""
    assert count <= _BLOCK
    while True:
        if len(_unused_ports) < count:
            _unused_ports[:] = _claim_block()
        ports = _unused_ports[:count]
        del _unused_ports[:count]
        if all(map(_is_free, ports)):
            return ports[0]


def _claim_block():
    """A block of TCP ports belongs to the process that holds its first number as a UDP port.

    Unlike a lock file, that works between users and leaves nothing behind.
    """
    claim = socket.socket(type=socket.SOCK_DGRAM)
    for first in _PORTS[::_BLOCK]:
        try:
            claim.bind(("127.0.0.1", first))
        except OSError:
            continue
        _claims.append(claim)
        return range(first, first + _BLOCK)
    raise RuntimeError("no free ports")


def _is_free(port):
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
