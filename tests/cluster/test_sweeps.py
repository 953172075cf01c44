"""On a lab of 32 nodes."""

import json
import re

import pytest

from tests.support.lab import Lab
from tests.support.tools import until

# All of the lab's nodes share one machine, so the test reads its speed from where it runs.
RATE = """
    [tests.rate]
    command = '''
    rate=100
    printf '%s\\n' $HPCCONSOLE_NODES ${HPCCONSOLE_NODES/,/ } >names
    ! grep -qxFf HERE/slow names || rate=70
    for size in 1 16 256 4096; do echo "$size $((size * (rate + RANDOM % 5)))"; done
    '''
    metrics.rate = { pattern = '^(?P<size>\\d+) (?P<value>\\d+)', better = "higher" }
"""


@pytest.fixture(scope="module")
def lab():
    with Lab(nodes=32) as running:
        yield running


@pytest.fixture
def engineer(slurm):
    slurm.define(RATE)
    slurm.write("slow", "none\n")
    return slurm


def test_one_run_names_the_slow_node_the_slow_link_and_the_drained_node(engineer, lab):
    with lab.node_in_state("n9", "drain"):
        planned = re.findall(
            r"rate@(n\d+,n\d+)", engineer("run", "rate", "--each", "pair", "--dry-run").stdout
        )
        link = next(pair for pair in planned if not {"n5", "n9"} & set(pair.split(",")))
        engineer.write("slow", f"n5\n{link}\n")
        summary = engineer("run", "rate", "--each", "pair", status=1).stdout
    assert "30 of 32 nodes are good. 1 is bad and 1 is untested." in summary
    assert re.search("untested n9 +drained: bad DIMM", summary)
    assert "46 of 496 possible pairs ran" in summary
    suspects = engineer("suspects")
    assert suspects.stdout == "n5\n"
    assert "scontrol update NodeName=n5 State=DRAIN" in suspects.stderr
    assert list(json.loads(engineer("suspects", "--json").stdout)["bad_links"]) == [link]
    failed = [row for row in engineer.rows() if row["status"] == "failed"]
    assert len(failed) == 4 and all("% under" in row["reason"] for row in failed)
    report = engineer("export", "--format", "html").stdout
    assert all(text in report for text in ("n5", "against the median", f"rate@{link}"))

    engineer.write("slow", "none\n")
    summary = engineer("rerun").stdout
    assert "32 of 32 nodes are good" in summary
    assert f"rate@{link} is flaky: failed before on" in summary
    attempts = [row for row in engineer.rows("--all-attempts") if "retest=" not in row["case"]]
    assert sum(row["status"] == "failed" for row in attempts) == 4
    assert engineer("suspects").stdout == ""
    assert all(set(r["nodes"].split(",")) == set(r["case"][5:].split(",")) for r in engineer.rows())


def test_a_nodes_tests_share_one_job(engineer):
    engineer("run", "rate", "smoke.job", "node.clock", "--each", "node", "--nodes", "n[3-8]")
    jobs = {(row["nodes"], row["job_id"]) for row in engineer.rows()}
    assert sorted(node for node, _ in jobs) == [f"n{n}" for n in range(3, 9)]


def test_a_busy_node_is_left_at_the_deadline_and_goes_last(engineer, lab):
    lab("sbatch", "-o", "/dev/null", "--exclusive", "-w", "n1", "--wrap=sleep 300")
    until(lambda: lab.jobs(states="R"))
    words = ("run", "rate", "--each", "node", "--nodes", "n[1-4]", "--deadline", "20s")
    assert "untested n1  still busy at the deadline" in engineer(*words, status=1).stdout
    assert max(engineer.rows(), key=lambda row: int(row["job_id"]))["nodes"] == "n1"
    assert len(lab.jobs()) == 1
    engineer(*words, "--allow-untested")
    assert engineer.statuses()["rate@n1"] == "skipped"


def test_no_case_of_a_pack_starts_after_the_deadline(slurm):
    slurm.define("[tests.a]\nmatrix.n = [1, 2]\ncommand = 'echo $n >>HERE/ran; sleep 18'")
    client = slurm.start("run", "a", "--each", "node", "--nodes", "n1", "--deadline", "15s")
    until((slurm.home / "ran").exists)
    client.kill()
    until(lambda: "hc-" not in slurm("queue").stdout)
    slurm("wait", status=1)
    assert list(slurm.statuses().values()) == ["passed", "error"]
    assert (slurm.home / "ran").read_text() == "1\n"


def test_nodes_in_the_chosen_maintenance_reservation_are_tested(engineer, lab):
    options = [
        "starttime=now",
        "duration=30",
        "flags=maint",
        "nodes=n[20-23]",
        f"users={lab('id', '-un')}",
    ]
    lab("scontrol", "create", "reservation", "reservation=work", *options)
    try:
        until(lambda: lab("sinfo", "-h", "-n", "n20", "-o", "%T", "-p", "debug") == "maint")
        engineer("run", "rate", "--each", "node", "--nodes", "n[19-20]", status=1)
        assert "pass --reservation" in engineer.results()["rate@n20"]["reason"]
        summary = engineer("run", "rate", "--each", "node", "--reservation", "work").stdout
        assert "4 of 4 nodes are good" in summary
    finally:
        lab.clear()
        lab("scontrol", "delete", "reservation=work")


def test_a_capped_test_never_has_more_jobs_out_than_its_cap(slurm):
    slurm.define("""
        [tests.io]
        each = "node"
        max_parallel = 2
        command = "mkdir HERE/a && slot=a || { mkdir HERE/b; slot=b; }; sleep 0.5; rmdir HERE/$slot"
    """)
    assert "6 of 6 nodes are good" in slurm("run", "io", "--sample", "6").stdout


def test_compare_names_the_node_that_slowed_and_what_changed_underneath(engineer):
    words = ("run", "rate", "--each", "node", "--nodes", "n[1-8]", "--no-retest", "--threshold=10%")
    engineer(*words, "--name", "before", "--setup", "export LOADEDMODULES=mpi/1")
    engineer("label", "--baseline")
    engineer(*words, "--setup", "export LOADEDMODULES=mpi/1")
    engineer("compare", "--threshold=10%")
    engineer.write("slow", "n3\n")
    engineer(*words, "--setup", "export LOADEDMODULES=mpi/2", status=None)
    text = engineer("compare", "before", "latest", "--threshold=10%", status=1).stdout
    assert re.findall(r"(?m)^worse +(\S+) +n3 +rate at size (\S+)", text) == [
        ("rate@n3", size) for size in ("1", "16", "256", "4K")
    ]
    assert "modules changed: mpi/1 -> mpi/2" in text
    assert "rate at 4K, by run" in engineer("plot", "--trend", "--case", "rate@n3").stdout
    assert "rate@n3 in 2" in engineer("plot", "--with", "before", "--case", "rate@n3").stdout


def test_a_job_that_lands_elsewhere_vouches_for_no_node(slurm):
    slurm.stand_in("sbatch", 'exec $real --nodelist=n1 "$@"')
    words = ("smoke.job", "--each", "node", "--nodes", "n[1-3]")
    assert "1 of 3 nodes is good. 2 are untested" in slurm("run", *words, status=1).stdout


def test_a_named_node_that_extra_args_rule_out_is_untested(slurm):
    words = ("smoke.job", "--each", "node", "--nodes", "n[1-3]", "--extra-args=--nodelist=n1")
    assert "1 of 3 nodes is good. 2 are untested" in slurm("run", *words, status=1).stdout


def test_neither_retries_nor_a_lack_of_retests_let_a_suspect_pass(engineer):
    engineer.write("slow", "n3\n")
    engineer("run", "rate", "--each", "node", "--nodes", "n[1-8]", "--no-retest", status=1)
    assert engineer.statuses()["rate@n3"] == "error"
    engineer.define("[tests.a]\ncommand = '[[ $HPCCONSOLE_NODES != n2 ]] || ! mkdir HERE/once'")
    engineer("run", "a", "--each", "node", "--nodes", "n[1-3]", "--retries", "1", status=1)
    assert engineer("suspects").stdout == "n2\n"


def test_a_busy_node_keeps_no_other_from_being_tested_in_pairs(engineer, lab):
    lab("sbatch", "-o", "/dev/null", "--exclusive", "-w", "n1", "--wrap=sleep 300")
    until(lambda: lab.jobs(states="R"))
    words = ("rate", "--each", "pair", "--nodes", "n[1-6]", "--deadline", "18s")
    assert "untested n1  still busy" in engineer("run", *words, status=1).stdout
    assert all("n1" in case for case, status in engineer.statuses().items() if status != "passed")
