"""The lines are those of Slurm 22.05, Open MPI 4.1 and MVAPICH's Hydra, where n3's rank died."""

import pytest

from hpcconsole.readers.blame import named_nodes

NODES = ("n1", "n2", "n3", "n4")
SRUN_ENDS_THE_REST = """
srun: launch/slurm: _step_signal: Terminating StepId=19.0
slurmstepd-n1: error: *** STEP 19.0 ON n1 CANCELLED AT 2027-01-04T13:57:10 ***
srun: error: n1: tasks 0-1: Terminated
srun: error: n4: tasks 6-7: Killed
srun: error: n2: task 2: Exited with exit code 1
"""
HYDRA = """
=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES
=   PID 12192 RUNNING AT n3.example.org
=   EXIT CODE: {}
=   CLEANING UP REMAINING PROCESSES
srun: error: n1: task 0: Exited with exit code 7
srun: error: n4: task 3: Exited with exit code 7
"""


@pytest.mark.parametrize(
    "output",
    [
        "srun: error: n3: task 4: Segmentation fault (core dumped)" + SRUN_ENDS_THE_REST,
        "srun: error: n3: tasks 4-5: Exited with exit code 3" + SRUN_ENDS_THE_REST,
        "srun: error: n3: task 4: Killed" + SRUN_ENDS_THE_REST,
        "srun: error: n2: task 2: Exited with exit code 1\nsrun: error: Node failure on n3",
        "mpirun noticed that process rank 4 with PID 11 on node n3 exited on signal 11 (Segm",
        "The first process to do so was:\n\n  Process name: [[24021,1],5]\n  Exit code:    3",
        HYDRA.format(11),
        HYDRA.format(9),
    ],
)
def test_the_node_that_failed_is_named_and_not_those_ended_after_it(output):
    assert named_nodes(output, NODES, ranks_per_node=2) == ("n3",)


@pytest.mark.parametrize(
    "output",
    [
        "",
        "srun: error: n33: task 4: Segmentation fault",
        "MPI_ABORT was invoked on rank 99",
        "\n".join(f"srun: error: {node}: task 0: Exited with exit code 127" for node in NODES),
    ],
)
def test_a_stranger_or_everyone_is_no_name(output):
    assert named_nodes(output, NODES, ranks_per_node=2) == ()
