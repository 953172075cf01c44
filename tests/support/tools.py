"""Small helpers for tests."""

import os
import shutil
import socket
import sys
import time

import pytest

os.environ["PATH"] += ":/usr/sbin"


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            missing(f"{program} is not installed")


def missing(why):
    """A skip on a developer's machine, and a failure in CI, which installs everything."""
    if os.environ.get("CI"):
        pytest.fail(why)
    pytest.skip(why)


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
    """The first of so many free loopback ports, below the range that the kernel hands out."""
    for first in range(20000 + os.getpid() % 100 * 100, 32000, 100):
        if all(_is_free(port) for port in range(first, first + count)):
            return first
    raise RuntimeError("no free ports")


def _is_free(port):
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
