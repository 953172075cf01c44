"""What befalls one node of an allocation, or its driver, costs the other nodes nothing."""

import json
import os
import signal
from contextlib import contextmanager

import pytest

from tests.support.lab import Lab
from tests.support.tools import until

NODES = [f"n{number}" for number in range(1, 7)]
SWEEP = ("run", "t", "--each", "node")
COUNTED = "[tests.t]\ncommand = 'echo >>HERE/ran.$SLURMD_NODENAME'"
WAITS = """
    [tests.t]
    command = 'echo >>HERE/ran.$SLURMD_NODENAME; until [[ -e HERE/go ]]; do sleep 0.1; done'
"""
# A node's prolog waits while `slow.NODE` exists, and fails if `bad.NODE` does.
PROLOG = """#!/bin/bash
while [[ -e {0}/slow.$SLURMD_NODENAME ]]; do /bin/sleep 0.1; done
[[ ! -e {0}/bad.$SLURMD_NODENAME ]]
"""


@pytest.fixture(scope="module")
def marks(tmp_path_factory):
    return tmp_path_factory.mktemp("prolog")


@pytest.fixture(scope="module")
def lab(marks):
    prolog = marks / "prolog"
    prolog.write_text(PROLOG.format(marks))
    prolog.chmod(0o755)
    with Lab(nodes=6, extra=f"Prolog={prolog}") as running:
        yield running


@pytest.fixture(autouse=True)
def _idle_nodes(lab):
    until(lambda: lab("sinfo", "-h", "-p", "debug", "-o", "%D %t") == "6 idle")


@contextmanager
def marked(marks, name):
    (marks / name).touch()
    try:
        yield
    finally:
        (marks / name).unlink()


def passed(user):
    rows = user.rows() if user.runs() else []
    return [row["case"][2:] for row in rows if row["status"] == "passed" and row["case"][1] == "@"]


def all_but(node):
    return [each for each in NODES if each != node]


def times_run(user):
    return {path.suffix[1:]: len(path.read_text()) for path in user.home.glob("ran.*")}


def bad_and_untested(user):
    found = json.loads(user("suspects", "--json", status=None).stdout)
    return list(found["bad_nodes"]), list(found["untested"])


@pytest.mark.parametrize("node", ["n1", "n4"])
def test_a_slow_prolog_holds_up_only_its_own_node(slurm, marks, node):
    slurm.define(COUNTED)
    with marked(marks, f"slow.{node}"):
        client = slurm.start(*SWEEP)
        until(lambda: passed(slurm) == all_but(node), 120)
    assert "6 of 6 nodes are good" in slurm.finish(client).stdout
    assert times_run(slurm) == dict.fromkeys(NODES, 1)


def test_a_failed_prolog_leaves_only_its_own_node_untested(slurm, lab, marks):
    node = "n4"
    slurm.define(COUNTED)
    try:
        with marked(marks, f"bad.{node}"):
            slurm(*SWEEP, status=1)
    finally:
        lab("scontrol", "update", f"nodename={node}", "state=resume")
    assert passed(slurm) == all_but(node)
    assert bad_and_untested(slurm) == ([], [node])


def test_cases_that_a_late_prolog_failure_cuts_off_run_again(slurm, lab, marks):
    slurm.define(WAITS)
    try:
        with marked(marks, "bad.n4"):
            with marked(marks, "slow.n4"):
                client = slurm.start(*SWEEP)
                until(lambda: len(times_run(slurm)) == 5)
            until(lambda: set(times_run(slurm).values()) == {2}, 120)
            (slurm.home / "go").touch()
            slurm.finish(client, status=1)
    finally:
        lab("scontrol", "update", "nodename=n4", "state=resume")
    assert passed(slurm) == all_but("n4")
    assert bad_and_untested(slurm) == ([], ["n4"])
    assert not any(row["mark"] for row in slurm.rows())


@pytest.mark.parametrize("node", ["n1", "n4"])
def test_a_node_that_dies_under_its_case_is_the_only_one_named(slurm, lab, node):
    slurm.define(WAITS)
    client = slurm.start(*SWEEP)
    until(lambda: len(times_run(slurm)) == 6)
    with lab.node_in_state(node, "down"):
        slurm.wait_for(f"t@{node}", "error")
        (slurm.home / "go").touch()
        slurm.finish(client, status=1)
    assert passed(slurm) == all_but(node)
    assert "a node failed under job" in slurm.results()[f"t@{node}"]["reason"]
    assert bad_and_untested(slurm)[0] in ([], [node])  # it may be back in time to pass a retest


def test_a_node_that_hangs_unnoticed_holds_up_no_other(slurm, lab):
    slurm.define(COUNTED)
    os.kill(lab.pid("n4"), signal.SIGSTOP)
    try:
        client = slurm.start(*SWEEP)
        until(lambda: passed(slurm) == all_but("n4"), 120)
        slurm("cancel", status=None)  # unless Slurm has noticed by now, and so the run has ended
        slurm.finish(client, status=None)
    finally:
        os.kill(lab.pid("n4"), signal.SIGCONT)
        with lab.stopped("n4"):  # a fresh slurmd registers at once
            pass
    assert bad_and_untested(slurm) == ([], ["n4"])


def test_an_allocation_ends_by_itself_and_wait_loses_nothing(slurm, lab):
    slurm.define(WAITS)
    client = slurm.start("run", "t", "--each", "pair", "--rounds", "2")
    until(lambda: len(times_run(slurm)) == 3)
    client.kill()
    (slurm.home / "go").touch()
    until(lambda: not lab.jobs(), 120)
    assert "6 of 6 nodes are good" in slurm("wait").stdout
    assert sum(times_run(slurm).values()) == 6


def test_a_site_that_forbids_steps_gets_jobs(slurm):
    slurm.stand_in("srun", "echo 'srun: error: not permitted here' >&2; exit 1")
    slurm.define(COUNTED)
    assert "6 of 6 nodes are good" in slurm(*SWEEP).stdout
    assert len({row["job_id"] for row in slurm.rows()}) == 6


def test_a_hidden_limit_on_a_jobs_size_makes_more_allocations(slurm):
    slurm.stand_in(
        "sbatch",
        """
        nodes=$(scontrol show hostnames "$(sed -n 's/^#SBATCH --nodelist=//p' "${@: -1}")" | wc -l)
        ((nodes <= 3)) || { echo 'sbatch: error: QOSMaxNodePerJobLimit' >&2; exit 1; }
        exec $real "$@"
        """,
    )
    slurm.define(COUNTED)
    assert "6 of 6 nodes are good" in slurm(*SWEEP).stdout
    assert len({row["job_id"] for row in slurm.rows()}) == 2


def test_cases_that_use_up_an_allocations_steps_run_again_in_jobs(user):
    with Lab(extra="MaxStepCount=40") as small:
        user.env |= small.env
        user.configure(scheduler="slurm")
        user.define("[tests.t]\ncommand = 'for n in {1..12}; do launch true; done'")
        assert "4 of 4 nodes are good" in user(*SWEEP).stdout
        reasons = [row["reason"] for row in user.rows("--all-attempts")]
        assert any("needs a job of its own" in reason for reason in reasons)


def test_a_job_in_its_prolog_is_not_taken_back_for_waiting(slurm, lab, marks):
    slurm.define(COUNTED)
    slurm.configure(max_jobs=1, steps="off")
    with marked(marks, "slow.n1"):
        client = slurm.start(*SWEEP, "--nodes", "n[1-2]")
        until(lambda: lab.jobs(states="R"))
        log = slurm.runs()[0] / "hpcconsole.log"
        until(lambda: log.read_text().count("sinfo --Node") >= 3)
    slurm.finish(client)
    assert "taking back" not in log.read_text()
