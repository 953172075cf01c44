"""On a lab with slurmdbd, real submit limits, and a controller that forgets jobs quickly."""

import pytest

from tests.support.lab import Lab
from tests.support.tools import until


@pytest.fixture(scope="module")
def lab():
    extra = "MinJobAge=2\nAccountingStorageEnforce=limits\nJobAcctGatherParams=OverMemoryKill\n"
    with Lab(extra=f"{extra}JobAcctGatherFrequency=1", accounting=True) as running:
        running("sacctmgr", "-i", "add", "account", "site")
        name = running("id", "-un")
        running("sacctmgr", "-i", "add", "user", name, "account=site", "maxsubmitjobs=3")
        yield running


def test_past_the_submit_limit_jobs_are_held_back_and_all_run(slurm, lab):
    slurm.define(f"[tests.many]\nmatrix.n = {list(range(14))}\ncommand = 'true'")
    slurm("run", "many", "--account", "site")
    assert list(slurm.statuses().values()) == ["passed"] * 14
    assert "MaxSubmit" in (slurm.runs()[0] / "journal-2.jsonl").read_text()


def test_a_bad_account_is_an_error_with_the_next_step(slurm):
    assert "Check --account" in slurm("run", "smoke.job", "--account", "nobody", status=1).stdout


def test_accounting_explains_a_job_that_the_queue_has_forgotten(slurm, lab):
    client = slurm.start("run", "smoke.job", "--extra-args=--hold")
    (job,) = until(lab.jobs)
    until(lambda: slurm.rows()[0]["job_id"])  # sacct lists a job that was held only by its id
    client.kill()
    lab("scancel", job)
    until(lambda: not lab.jobs(states="all"), 120)
    slurm("wait", status=1)
    assert slurm.statuses() == {"smoke.job": "cancelled"}


def test_a_case_killed_for_its_memory_fails_and_says_so(slurm):
    slurm.define("""
        [tests.greedy]
        resources = { memory = "30M" }
        command = "head -c 300M /dev/zero | tr '\\\\0' x | { read -r -N 200000000 all; sleep 60; }"
    """)
    assert slurm.verdict("greedy") == ("failed", "it ran past its memory limit")
