"""The GPU checks on the lab, whose GPUs are fake: vendors' tools are stood in for."""

import shutil

import pytest

CARD = "echo 'GPU {0}: NVIDIA H100 80GB HBM3 (UUID: GPU-{0})'; "
INSTANCE = "echo '  MIG 1g.10gb     Device  0: (UUID: MIG-0)'; "
FIRST, SECOND = CARD.format(0), CARD.format(1)
LOST = "echo 'Unable to determine the device handle for gpu 0000:55:00.0: Unknown Error'; "
NO_DRIVER = "echo 'NVIDIA-SMI has failed'; exit 9"
ROCM = 'for i in 0 1; do echo "GPU[$i]  : Device ID: 0x74"; echo "GPU[$i]  : GUID: 7"; done'


def with_modes(listing, *modes):
    rows = "".join(f"echo '{index}, {mode}'; " for index, mode in enumerate(modes))
    return f"if [ $1 = -L ]; then {listing}else {rows}fi"


@pytest.mark.parametrize(
    ("tools", "gres", "status", "reason"),
    [
        ({"nvidia-smi": FIRST + INSTANCE + SECOND}, "", "passed", ""),
        (
            {"nvidia-smi": with_modes(FIRST + SECOND + INSTANCE * 3, "Disabled", "Enabled")},
            "gpu:h100:1(S:0,1),gpu:1g.10gb:2(S:1),gpu:3g.40gb,shard:8",
            "passed",
            "",
        ),
        (
            {"nvidia-smi": with_modes(FIRST + SECOND, "[N/A]", "Enabled")},
            "",
            "failed",
            "2 GPUs are advertised, and 1 were found",
        ),
        ({"nvidia-smi": FIRST + LOST + "exit 15"}, "", "failed", "nvidia-smi fails: Unable to"),
        ({"nvidia-smi": NO_DRIVER, "rocm-smi": ROCM}, "", "passed", ""),
        ({"amd-smi": "printf 'GPU: %s\\n    BDF: 0\\n' 0 1"}, "", "passed", ""),
        ({"xpu-smi": "printf '%s\\n' 'Device ID' 0 1"}, "", "passed", ""),
        ({"nvidia-smi": FIRST + SECOND}, "gpu:8", "skipped", "given 2 of 8 GPUs"),
        ({"nvidia-smi": "true"}, "(null)", "skipped", "advertises no GPUs"),
    ],
    ids=["mixed", "typed", "no instance", "lost", "rocm", "amd", "intel", "confined", "none"],
)
def test_gpus_are_counted_as_the_scheduler_counts_them(slurm, tools, gres, status, reason):
    if "nvidia-smi" not in tools and shutil.which("nvidia-smi"):
        tools = {"nvidia-smi": NO_DRIVER, **tools}
    for name, script in tools.items():
        slurm.stand_in(name, script)
    if gres:
        in_job = f"[ -z \"$SLURM_JOB_ID\" ] || exec echo '   Gres={gres}'"
        slurm.stand_in("scontrol", f'{in_job}; exec $real "$@"')
    found, why = slurm.verdict("node.gpus")
    assert (found, reason in why) == (status, True), why


def test_a_controller_that_does_not_answer_is_not_the_nodes_fault(slurm):
    slurm.stand_in("nvidia-smi", FIRST + SECOND)
    slurm.stand_in("scontrol", '[ -z "$SLURM_JOB_ID" ] || exit 1; exec $real "$@"')
    assert slurm.verdict("node.gpus")[0] == "error"


@pytest.mark.parametrize("name", ["mbw_mr", "multi_lat", "latency", "allreduce"])
def test_a_build_of_osu_without_gpu_support_does_not_pass_for_one_with_it(with_osu, name):
    with_osu.define(f"[tests.a]\nosu = {{ benchmark = '{name}', gpu = 'cuda', message_size = 8 }}")
    status, reason = with_osu.verdict("a", "--partition", "gpu")
    assert (status, "lacks that GPU support" in reason) == ("failed", True), reason
