"""Whole runs, against recorded replies."""

import json
import os
import re
import signal

import pytest

from tests.pbs import recorded
from tests.pbs.runs import outcome
from tests.support.tools import until

LONG = '[tests.long]\ncommand = "sleep 300"\nresources = { time = "5m" }'
CANCELLED = ("cancelled", "job 1.vm was cancelled outside hpcconsole")


def test_a_job_passes_on_its_own_records_and_names_its_node(user, replay):
    replay.run_jobs("qstat_F_fullwide.txt")
    assert "(pbs)" in user("run", "smoke.job").stdout
    assert [(row["job_id"], row["nodes"]) for row in user.rows()] == [("1.vm", "n1")]


@pytest.mark.parametrize("history", [True, False], ids=["history", "no-history"])
@pytest.mark.parametrize(
    ("ended", "log", "expected"),
    [
        (
            "qstat_walltime_xfull.txt",
            "walltime_stderr_file.txt",
            ("failed", "it ran past its time limit of 5m"),
        ),
        ("qstat_qdel_running_xfull.txt", "", CANCELLED),
    ],
    ids=["walltime", "deleted"],
)
def test_a_job_that_pbs_ends_has_its_verdict(user, replay, history, ended, log, expected):
    if not history:
        replay.forget_history()
    replay.run_jobs(ended if history else None, log and recorded.text(log))
    user.define(LONG)
    client = user.start("run", "long")
    user.wait_for("long", "running")
    os.kill(int((user.home / "pid").read_text()), signal.SIGTERM)
    assert outcome(user, client) == expected


def test_the_jobs_log_explains_a_signal_that_the_history_does_not(user, replay):
    replay.run_jobs("sister_down.txt", recorded.text("sister_down.log"))
    user.define(LONG)
    client = user.start("run", "long")
    user.wait_for("long", "running")
    os.kill(int((user.home / "pid").read_text()), signal.SIGTERM)
    assert outcome(user, client) == ("error", "a node failed under job 1.vm (pbs1,pbs2)")


def test_a_command_that_gets_the_signal_before_its_runner_is_no_pass(user, replay):
    replay.run_jobs("qstat_qdel_running_xfull.txt")
    user.define("""
        [tests.long]
        command = "sleep 1.2; setsid -f bash -c 'sleep 0.1; kill $(<HERE/pid)'; sleep 0.02"
    """)
    assert user.verdict("long") == CANCELLED


@pytest.mark.parametrize(
    ("job", "status", "reason"),
    [
        ("qstat_qdel_queued_xfull.txt", *CANCELLED),
        ("qstat_depend_child_parent_failed_xfull.txt", "error", "ended with no record"),
        ("qstat_F_fullwide.txt", "error", "ended with no record"),
        ("qstat_Q_never_fullwide.txt", "error", "can never run: it asks for ncpus=999"),
        (None, "error", "lost"),
    ],
    ids=["deleted", "parent-failed", "exit-0", "never", "vanished"],
)
def test_a_job_that_left_no_record_never_passes(user, replay, job, status, reason):
    replay.answer(job=job)
    found = user.verdict("smoke.job")
    assert found[0] == status and reason in found[1]
    assert replay.commands("qdel") == ["qdel 1.vm"] * ("never" in reason)


def test_without_history_the_servers_log_explains_a_job_deleted_in_the_queue(user, replay):
    replay.forget_history()
    replay.answer(trace="tracejob_deleted.txt")
    assert user.verdict("smoke.job") == CANCELLED


def test_a_job_that_preemption_deletes_is_not_said_to_be_cancelled(user, replay):
    replay.run_jobs("preempted.txt")
    user.define(LONG)
    client = user.start("run", "long")
    user.wait_for("long", "running")
    os.kill(int((user.home / "pid").read_text()), signal.SIGTERM)
    status, reason = outcome(user, client)
    assert status == "error" and "was preempted" in reason


def test_a_job_that_is_told_to_end_writes_down_who_deleted_it(user, replay):
    replay.forget_history()
    replay.run_jobs()
    replay.answer(own="preempted.txt")
    user.define(LONG)
    client = user.start("run", "long")
    user.wait_for("long", "running")
    os.kill(int((user.home / "pid").read_text()), signal.SIGTERM)
    status, reason = outcome(user, client)
    assert status == "error" and "was preempted" in reason


def test_a_job_that_a_hook_refuses_is_quoted_and_taken_out(user, replay):
    replay.answer(job="hook_held.txt", trace="tracejob_hook_held.txt")
    assert "Lower its resources" not in user("run", "smoke.job", status=1).stdout
    (row,) = user.rows()
    assert row["status"] == "error" and "pbs2 says: health check failed" in row["reason"]
    assert "qdel 1.vm" in replay.commands("qdel")


def test_a_job_that_its_routing_queue_drops_names_the_limit(user, replay):
    replay.answer(queues="site_queues.txt")
    status, reason = user.verdict("smoke.job", "--partition", "picky")
    assert status == "error" and "wide takes at least nodect=2" in reason


def test_a_job_for_more_nodes_than_the_queue_has_is_taken_out(user, replay):
    replay.answer(job="too_many_nodes.txt")
    assert user.verdict("smoke.job", "--set", "nodes=4") == (
        "error",
        "it can never run: it asks for 4 nodes; workq has 2",
    )


def test_a_refusal_is_quoted(user, replay):
    replay.answer(refusal="qsub_bad_queue.stderr.txt")
    assert user.verdict("smoke.job") == ("error", "rejected: qsub: Unknown queue")


def test_a_refusal_for_a_queues_limit_names_the_limit(user, replay):
    replay.answer(queues="site_queues.txt", refusal="qsub_too_many_cpus_limit.stderr.txt")
    status, reason = user.verdict("smoke.job", "--partition", "wide")
    assert status == "error" and reason.endswith("resource limits; wide takes at least nodect=2")


def test_a_job_is_held_back_while_the_queue_is_full(user, replay):
    replay.run_jobs()
    replay.answer(refusal="qsub_max_queued.stderr.txt")
    client = user.start("run", "smoke.job")
    until(lambda: user.runs() and "per-user limit" in user.results()["smoke.job"]["reason"])
    replay.answer(refusal=None)
    user.finish(client)


@pytest.mark.parametrize(
    ("job", "status"),
    [("qstat_Q_fullwide.txt", "queued"), ("qstat_qdel_queued_xfull.txt", "cancelled")],
)
def test_after_an_unclear_reply_the_job_is_found_by_name(user, replay, job, status):
    replay.answer(submit="server_down_qsub.stderr.txt", job=job)
    user.start("run", "smoke.job")
    until(lambda: user.runs() and user.results()["smoke.job"]["job_id"] == "1.vm")
    user.wait_for("smoke.job", status)
    assert len(replay.commands("qsub")) == 1


def test_a_server_that_goes_down_changes_no_verdict(user, replay):
    replay.run_jobs()
    user.define("[tests.gated]\ncommand = 'until [[ -e HERE/go ]]; do sleep 0.1; done'")
    client = user.start("run", "gated")
    user.wait_for("gated", "running")
    replay.answer(down="server_down_qstat.stderr.txt")
    until(lambda: "Stale since" in user("show").stdout)
    assert user.statuses() == {"gated": "running"}
    user.write("go", "")
    user.finish(client)


def test_a_silent_server_is_an_error_and_no_switch_to_local(user, replay):
    replay.answer(down="server_down_qstat.stderr.txt")
    assert "does not answer" in user("run", "smoke.job", status=3).stderr


def test_torque_is_refused_by_name(user, replay):
    user.stand_in("qstat", "echo 'Version: 6.1.3'; echo 'Commit: 0'")
    assert "is Torque" in user("run", "smoke.job", status=2).stderr


def test_slurms_own_tests_skip_with_the_reason(user, replay):
    assert user.verdict("slurm.hetjob") == ("skipped", "it needs slurm, and this is pbs")


def test_a_poll_asks_the_history_only_about_the_jobs_that_it_waits_for(user, replay):
    replay.answer(job="qstat_qdel_queued_xfull.txt")
    user.verdict("smoke.job")
    assert not replay.commands("qselect -x")
    assert {line for line in replay.commands("qstat") if "-x" in line} == {
        "qstat -E -x -t -f -w 1.vm"
    }


def test_a_cancel_spares_an_id_that_has_another_name_by_now(user, replay):
    replay.answer(job="qstat_Q_fullwide.txt")
    user.start("run", "smoke.job")
    user.wait_for("smoke.job", "queued")
    until(lambda: (user.home / "name").exists() and (user.home / "name").read_text())
    user.write("name", "someone-elses")
    user("cancel")
    assert replay.commands("qdel") == []


def test_the_queue_explains_pbss_comment(user, replay):
    user.write("name", "big")
    replay.answer(job="qstat_Q_fullwide.txt")
    (job,) = json.loads(user("queue", "--json").stdout)
    assert (job["name"], job["why"]) == ("big", "it asks for ncpus=8, and 5 of 8 are free")


@pytest.mark.parametrize("name", ["maint", "R56", "R56.pbs1"])
def test_a_reservation_is_found_by_its_name_queue_or_id(user, replay, name):
    script = user("run", "smoke.job", "--dry-run", "--reservation", name, "--each", "node").stdout
    assert "#PBS -q R56\n" in script and script.count(":host=") == script.count(":host=pbs3") == 1


@pytest.mark.parametrize(
    ("flag", "known"), [("--partition", "workq, short"), ("--reservation", "R56.pbs1")]
)
def test_an_unknown_queue_or_reservation_is_answered_with_the_known_ones(user, replay, flag, known):
    assert known in user("nodes", flag, "nosuch", status=2).stderr


def test_a_pairs_job_starts_on_its_first_node(user, replay):
    script = user("run", "smoke.job", "--dry-run", "--each", "pair", "--rounds", "1").stdout
    chunks = re.findall(r"select=\S*?host=(\w+)\S*host=(\w+)", script)
    assert chunks == re.findall(r"HPCCONSOLE_CASE=smoke.job@(\w+),(\w+)", script)
    assert {first for first, _ in chunks} == {second for _, second in chunks} != set()
