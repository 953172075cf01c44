"""What the built-ins take the job to have been given, on made-up nodes."""

import os
import subprocess

import pytest

from hpcconsole.catalog.load import BUILTIN
from tests.support import sysroot


def ask(root, function, **variables):
    env = {"PATH": os.environ["PATH"], "HPCCONSOLE_SYSROOT": str(root), **variables}
    words = ["bash", "-e", "-o", "pipefail", "-c", f"source ./given.sh; {function}"]
    return subprocess.check_output(words, cwd=BUILTIN / "common", env=env, text=True).splitlines()


@pytest.mark.parametrize(
    ("allowed", "cores", "caches"),
    [
        ("0-7", ["0 0 0", "1 0 0", "2 1 1", "3 1 1"], "64"),
        ("0-15", ["0 0 0", "1 0 0", "2 1 1", "3 1 1"], "64"),
        ("3,6-7", ["3 1 1", "6 1 1"], "32"),
    ],
    ids=["all", "with CPUs that are offline", "bound to one socket"],
)
def test_cores_and_caches_count_once_for_their_threads(tmp_path, allowed, cores, caches):
    sysroot.node(tmp_path, range(8), allowed=allowed, threads=2, sockets=2, cache="32768K")
    assert ask(tmp_path, "allowed_cores") == cores
    assert ask(tmp_path, "cache_megabytes") == [caches]


def test_a_kernel_that_describes_nothing_still_gives_cores(tmp_path):
    sysroot.write(tmp_path, {"proc/self/status": "Cpus_allowed_list:\t0-1"})
    assert ask(tmp_path, "allowed_cores; cache_megabytes") == ["0 0 0", "1 0 0", "8"]


@pytest.mark.parametrize(
    ("cgroup", "limits", "variables", "megabytes"),
    [
        ("0::/", {}, {"SLURM_MEM_PER_NODE": "0"}, 512),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 300 << 20}, {}, 300),
        ("0::/a", {"a/memory.max": 300 << 20, "a/memory.high": 200 << 20}, {}, 200),
        ("0::/", {"memory.max": 100 << 20}, {}, 100),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": 64 << 20}, {}, 64),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": 2**63 - 4096}, {}, 512),
        ("0::/", {}, {"SLURM_MEM_PER_CPU": "50", "SLURM_CPUS_ON_NODE": "4"}, 200),
    ],
)
def test_the_memory_is_the_least_of_all_limits(tmp_path, cgroup, limits, variables, megabytes):
    sysroot.write(sysroot.node(tmp_path), {"proc/self/cgroup": cgroup})
    sysroot.write(tmp_path / "sys/fs/cgroup", limits)
    assert ask(tmp_path, "memory_megabytes", **variables) == [str(megabytes)]
