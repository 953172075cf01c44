"""The GPU built-ins on the lab, whose two GPUs a node are fake. Every program is a stand-in."""

import shutil
import subprocess

import pytest

from hpcconsole.catalog.load import BUILTIN
from tests.support.sysroot import measured


@pytest.mark.parametrize("name", ["gpu-bandwidth", "gpu-compute"])
def test_our_cuda_programs_compile_and_fail_without_a_gpu(name, tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")
    program = tmp_path / name
    subprocess.run(["nvcc", BUILTIN / f"gpu/{name}.cu", "-o", program], check=True)
    no_gpu = {"CUDA_VISIBLE_DEVICES": "-1"}
    done = subprocess.run([program, "1", "1"], env=no_gpu, capture_output=True, check=False)
    assert (done.returncode, done.stdout[:23]) == (1, b"FAULT CUDA finds no GPU")


def with_cuda_program(user, body):
    program = user.write("program", f"#!/bin/bash\n[[ $2 == 2 ]] || exit 9\n{body}\n")
    user.stand_in("nvcc", f'install {program} "${{@: -1}}"')


def rates(unit, *names):
    return "".join(f"echo gpu{gpu}: {name} 50.0 {unit}; " for gpu in (0, 1) for name in names)


BANDWIDTH = ("host_to_device", "device_to_host", "memory")


@pytest.mark.parametrize(
    ("case", "unit", "names"),
    [("gpu.bandwidth", "GB/s", BANDWIDTH), ("gpu.compute", "GFLOP/s", ("fp32", "fp64", "tensor"))],
)
def test_each_gpu_has_a_series(slurm, case, unit, names):
    with_cuda_program(slurm, rates(unit, *names) + "echo checked 2 GPUs")
    assert slurm.verdict(case) == ("passed", "")
    assert measured(slurm) == {(name, gpu) for name in names for gpu in ("gpu0", "gpu1")}


@pytest.mark.parametrize(
    ("ending", "status", "reason"),
    [
        ("echo FAULT gpu1: 3 words were wrong; exit 1", "failed", "gpu1: 3 words were wrong"),
        ("echo UNFIT gpu0 has 9 MiB free; exit 3", "skipped", "gpu0 has 9 MiB free"),
        ("true", "failed", "gpu-bandwidth stopped before it had checked its results"),
    ],
)
def test_rates_alone_are_no_pass(slurm, ending, status, reason):
    with_cuda_program(slurm, rates("GB/s", *BANDWIDTH) + ending)
    assert slurm.verdict("gpu.bandwidth") == (status, reason)


def test_some_of_a_nodes_gpus_do_not_stand_for_all(slurm):
    with_cuda_program(slurm, rates("GB/s", *BANDWIDTH) + "echo checked 2 GPUs")
    in_job = "[ -z \"$SLURM_JOB_ID\" ] || exec echo '   Gres=gpu:8'"
    slurm.stand_in("scontrol", f'{in_job}; exec $real "$@"')
    status, why = slurm.verdict("gpu.bandwidth")
    assert (status, "given 2 of 8 GPUs; ask for all with --set gpus=8" in why) == ("skipped", True)
    assert slurm.verdict("gpu.bandwidth:all_gpus=false") == ("passed", "")


# The options are those in nccl-tests' common.cu. Without MPI, each process is a job of its own.
NCCL = r"""
[[ $* == '--minbytes 1M --maxbytes 2M --stepfactor 2 --check 1 --ngpus 2' ]] || exit 9
[[ $ALONE || $SLURM_PROCID == 0 ]] || exit 0
echo '# nThread 1 nGpus 2 minBytes 1048576 maxBytes 2097152 step: 2(factor) iters: 20 validation: 1'
for ((rank = 0; rank < ${ALONE:-2 * SLURM_JOB_NUM_NODES}; rank++)); do
    echo "#  Rank  $rank Group  0 Pid 7 on n1 device  $rank [0x07] A GPU"
done
echo '#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong'
for size in 1048576 2097152; do echo "$size 1 float sum -1 9.0 80.0 80.0 0 9.0 80.0 80.0 0"; done
echo '# Out of bounds values : 0 OK'
echo '# Avg bus bandwidth    : 80.0'
"""


@pytest.mark.parametrize(
    ("change", "nodes", "status", "reason"),
    [("", 1, "passed", ""), ("", 2, "passed", ""), ("ALONE=2", 2, "error", "2 of the 4 GPUs")],
)
def test_nccl_must_join_every_gpu(slurm, change, nodes, status, reason):
    slurm.stand_in("all_reduce_perf", change + NCCL)
    found, why = slurm.verdict(f"gpu.nccl:megabytes=2,nodes={nodes}")
    assert (found, reason in why) == (status, True), why


# It takes the seconds, and loads its kernel from the working directory.
BURN = r"""
[[ $* == 600 && -e compare.fatbin ]] || exit 9
echo 'Burning for 600 seconds.'
for at in 50 100; do
    echo "$at.0%  proc'd: $at (900 Gflop/s) - $at (900 Gflop/s)  errors: 0 - 0  temps: 70 C - 70 C"
done
printf 'Tested %s GPUs:\n\tGPU 0: OK\n\tGPU 1: %s\n' "${TESTED:-2}" "${VERDICT:-OK}"
"""


@pytest.mark.parametrize(
    ("change", "status", "reason"),
    [("", "passed", ""), ("VERDICT=FAULTY", "failed", "FAULTY"), ("TESTED=1", "failed", "1 of")],
)
def test_gpu_burn_finds_its_kernel_and_covers_every_gpu(slurm, change, status, reason):
    slurm.stand_in("gpu_burn", change + BURN)
    slurm.write("bin/compare.fatbin", "")
    found, why = slurm.verdict("gpu.burn")
    assert (found, reason in why) == (status, True), why


DCGMI = r"""
[[ $* != 'discovery --list' ]] || { echo "${LISTING:-2 GPUs found.}"; exit ${LISTED:-0}; }
[[ $* == 'diag --run 3 --json' ]] || exit 9
cat <<END
{"DCGM GPU Diagnostic": {"test_categories": [{"category": "${KIND:-Hardware}", "tests": [
{"name": "GPU Memory", "results": [
{"gpu_id": "0", "status": "Pass"}, {"gpu_id": "1", "status": "${VERDICT:-Pass}"}]}]}]}}
END
"""


@pytest.mark.parametrize(
    ("change", "status", "reason"),
    [
        ("", "passed", ""),
        ("VERDICT=Fail", "failed", "GPU Memory failed"),
        ("KIND=Deployment", "skipped", "no test of the hardware"),
        ("LISTING='1 GPU found.'", "failed", "DCGM finds 1 of the 2 GPUs"),
        ("LISTING='Unable to connect to host engine' LISTED=255", "skipped", "is not running"),
    ],
)
def test_dcgm_must_test_the_hardware_of_every_gpu(slurm, change, status, reason):
    slurm.stand_in("dcgmi", change + DCGMI)
    found, why = slurm.verdict("gpu.dcgm")
    assert (found, reason in why) == (status, True), why
