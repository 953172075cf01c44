"""`scancel JOB.0` is no fault of the node. The texts are Slurm 22.05's and Open MPI's."""

import pytest

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.site_trouble import excuse
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Exit, Verdict

CANCELLED = "slurmstepd-n1: error: *** STEP 1.0 ON n1 CANCELLED AT 2027-01-04T17:44:38 ***\n"
ABORTED = "srun: Job step aborted: Waiting up to 4 seconds for job step to finish.\n"
KILLED = (
    "srun: error: n1: task 0: Killed\nsrun: launch/slurm: _step_signal: Terminating StepId=1.0\n"
)
BY_A_RANK = "MPI_ABORT was invoked on rank 1 in communicator MPI_COMM_WORLD\n"


@pytest.mark.parametrize(
    ("stdout", "stderr", "accuses"),
    [
        ("", CANCELLED + ABORTED + KILLED, False),
        ("half way\n", ABORTED + CANCELLED + KILLED, False),
        ("", BY_A_RANK + ABORTED + CANCELLED + KILLED, True),
        (BY_A_RANK, ABORTED + CANCELLED + KILLED, True),
        ("", KILLED + CANCELLED, True),
        ("", CANCELLED + "srun: error: n2: task 1: Exited with exit code 1\n" + KILLED, True),
        ("", "", True),
    ],
)
def test_only_a_cancel_from_outside_is_excused(stdout, stderr, accuses):
    killed = Verdict(Status.FAILED, causes.ExitCode(137))
    found = excuse(
        killed, Exit(0, 137), stdout.encode(), stderr.encode(), workdir="/w", measured=False
    )
    assert (found.kind in causes.ACCUSING) == accuses
