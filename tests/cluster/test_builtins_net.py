"""The built-ins between two nodes, which on the lab talk over loopback."""

import os
import sys
from pathlib import Path

import pytest

from tests.support import sysroot
from tests.support.sysroot import measured
from tests.support.tools import free_ports, missing, need

LOOPBACK = ("--set", "interface=lo")


def test_iperf3_runs_between_a_sweeps_pair_and_its_server_ends(slurm):
    need("iperf3", "ip")
    port = free_ports(1)
    case = f"net.tcp:seconds=1,streams=2,port={port}@n2,n1"
    assert slurm.verdict(case, *LOOPBACK) == ("passed", "")
    assert measured(slurm) == {("bandwidth", "")}
    assert f":{port:04X} 00000000:0000 0A" not in Path("/proc/net/tcp").read_text()


@pytest.mark.parametrize(
    ("body", "words", "status", "reason"),
    [
        ("echo no sockets; exit 1", LOOPBACK, "failed", "the server did not start"),
        ('[[ $1 != --server ]] || exec $real "$@"', LOOPBACK, "failed", "no output of iperf3"),
        ("exit 9", ("--set", "interface=absent0"), "failed", "no IPv4 address on absent0"),
        ("exit 9", ("--set", "nodes=3"), "error", "between two nodes, not 3"),
    ],
)
def test_tcp_that_was_not_measured_does_not_pass(slurm, body, words, status, reason):
    need("iperf3", "ip")
    slurm.stand_in("iperf3", body)
    found, why = slurm.verdict("net.tcp", *words)
    assert (found, reason in why) == (status, True), why


# The options are those in perftest_parameters.c. With no address it is the server.
PERFTEST = """
import getopt, os, socket, sys
known = "ib-dev= ib-port= port= size= duration= qp= gid-index= CPU-freq report_gbits".split()
options, address = getopt.gnu_getopt(sys.argv[1:], "", known)
options = dict(options)
place = ("127.0.0.1", int(options["--port"]))
if not address:
    socket.create_server(place).accept()
    sys.exit()
assert address == [place[0]] and os.environ["SLURMD_NODENAME"] == "n2"
socket.create_connection(place)
print(f'''{"-" * 87}
                    RDMA_Write BW Test
 Dual-port       : OFF\\t\\tDevice         : {options["--ib-dev"]}
{"-" * 87}
 #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]
 {options["--size"]}    35000            0.00               195.70 \\t\\t   0.023329
{"-" * 87}''')
"""


def with_adapters(user, **states_on_each_node):
    """Of mlx5_0 and mlx5_1. Each node has a port for management too."""
    for node, states in states_on_each_node.items():
        root = sysroot.node(user.home / node)
        ports = [*((state, "InfiniBand") for state in states), ("4: ACTIVE", "Ethernet")]
        for index, (state, layer) in enumerate(ports):
            folder = root / f"sys/class/infiniband/mlx5_{index}/ports/1"
            sysroot.write(folder, {"state": state, "link_layer": layer})
    user.env["HPCCONSOLE_SYSROOT"] = str(user.home / "n1")
    prolog = user.write(
        "prolog", f"#!/bin/sh\necho export HPCCONSOLE_SYSROOT={user.home}/$SLURMD_NODENAME"
    )
    prolog.chmod(0o755)
    user.configure(launcher=f"srun --task-prolog={prolog}")
    user.stand_in(
        "ib_write_bw", f'exec {sys.executable} {user.write("perftest.py", PERFTEST)} "$@"'
    )


UP, DOWN = "4: ACTIVE", "1: DOWN"


@pytest.mark.parametrize(
    ("first", "second", "reason", "adapters"),
    [
        ([UP, UP], [UP, UP], "", {"mlx5_0", "mlx5_1"}),
        ([DOWN, UP], [DOWN, UP], "", {"mlx5_1"}),
        ([UP, UP], [UP, DOWN], "port 1 of mlx5_1 is DOWN on n2, and active on n1", {"mlx5_0"}),
        ([DOWN, UP], [UP, UP], "port 1 of mlx5_0 is DOWN on n1, and active on n2", {"mlx5_1"}),
    ],
)
def test_rdma_tests_each_adapter_that_either_node_has_up(slurm, first, second, reason, adapters):
    need("ip")
    with_adapters(slurm, n1=first, n2=second)
    assert slurm.verdict("net.rdma@n1,n2", *LOOPBACK) == ("failed" if reason else "passed", reason)
    log = slurm("logs", slurm.rows()[0]["case"]).stdout
    assert {word for word in log.split() if word.startswith("mlx5_")} == adapters
    if len(adapters) > 1:
        assert {series for name, series in measured(slurm) if name == "bandwidth"} == adapters


def test_adapters_that_are_named_otherwise_are_not_missing(slurm):
    with_adapters(slurm, n1=[UP], n2=[UP])
    for adapter in list((slurm.home / "n2/sys/class/infiniband").iterdir()):
        adapter.rename(f"{adapter}_other")
    status, why = slurm.verdict("net.rdma@n1,n2", *LOOPBACK)
    assert (status, "no name in common" in why) == ("skipped", True), why


def test_rdma_is_skipped_with_no_adapter(slurm):
    sysroot.on_a_small_node(slurm).stand_in("ib_write_bw", "exit 9")
    assert slurm.verdict("net.rdma") == ("skipped", "neither node has an active RDMA port")


@pytest.fixture
def with_imb(slurm):
    prefix = Path(os.environ.get("HPCCONSOLE_TEST_INTEL_MPI", "/absent"))
    if not (prefix / "bin/IMB-MPI1").exists():
        missing("HPCCONSOLE_TEST_INTEL_MPI names no installation of impi-rt")
    setup = f"export PATH=$PATH:{prefix}/bin LD_LIBRARY_PATH={prefix}/lib"
    setup += " I_MPI_FABRICS=shm I_MPI_PIN=0 I_MPI_THREAD_YIELD=2 I_MPI_SPIN_COUNT=1"
    slurm.configure(launcher="srun --mpi=pmi2", setup=setup)
    return slurm


TINY = ("--set", "size=16", "--set", "iterations=2")


def test_the_imb_suite_passes(with_imb):
    with_imb("run", "imb", *TINY)
    assert list(with_imb.statuses().values()) == ["passed"] * 6


def test_imb_whose_ranks_start_alone_does_not_pass(with_imb):
    assert with_imb.verdict("imb.allreduce", *TINY, "--launcher", "srun --mpi=none")[0] == "failed"
