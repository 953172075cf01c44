"""What recorded replies say about submits, jobs and nodes."""

import random
import time
from datetime import UTC, datetime

import pytest

from hpcconsole.backends.listing import Listing
from hpcconsole.backends.model import Answer, JobState, Target
from hpcconsole.backends.pbs import nodes, qstat, queues, reasons, replies, traces
from hpcconsole.reports import queue
from hpcconsole.shell.protocol import Reply
from tests.pbs import recorded
from tests.support.text import nasty_texts

QUEUES = replies.records(recorded.text("queues.txt"), replies.QUEUE)
VNODES = replies.records(recorded.text("vnodes.txt"), replies.VNODE)


def sightings(name, *, history=True):
    found = replies.records(recorded.text(name), replies.JOB)
    return [(seen, row) for seen, row, _ in qstat.sightings(found, history=history)]


def by_task(name, history):
    return {seen.tasks[0][0]: seen.state for seen, _ in sightings(name, history=history)}


@pytest.mark.parametrize(
    ("name", "answer", "words"),
    [
        ("qsub_ok.txt", Answer.ACCEPTED, ".vm"),
        ("qsub_array.txt", Answer.ACCEPTED, "[].vm"),
        ("qsub_bad_queue.stderr.txt", Answer.REJECTED, "Unknown queue"),
        ("qsub_bad_chunk_resource.stderr.txt", Answer.REJECTED, "Unknown resource"),
        ("qsub_too_many_cpus_limit.stderr.txt", Answer.REJECTED, "resource limits"),
        ("qsub_bad_name_space.stderr.txt", Answer.REJECTED, "illegal -N value"),
        ("qsub_as_root.stderr.txt", Answer.REJECTED, "Bad UID"),
        ("qsub_max_queued.stderr.txt", Answer.BUSY, "per-user limit"),
        ("server_down_qsub.stderr.txt", Answer.UNCLEAR, "cannot connect"),
    ],
)
def test_a_submit_is_judged_in_pbss_words(name, answer, words):
    found = replies.submitted(recorded.reply(name))
    assert found.answer is answer
    assert words in found.job_id + found.message


@pytest.mark.parametrize(
    ("code", "out", "job_id"),
    [
        (0, "Checking 2 things\n0.pbs.example.org\n17\n", "0.pbs.example.org"),
        (0, "welcome\n", ""),
        (0, "1.a\n2.a\n", ""),
        (137, "", ""),
    ],
)
def test_a_reply_without_exactly_one_id_is_unclear(code, out, job_id):
    found = replies.submitted(Reply(code, out.encode(), b""))
    assert (found.answer, found.job_id) == (Answer.ACCEPTED if job_id else Answer.UNCLEAR, job_id)


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("qstat_Q_fullwide.txt", JobState.PENDING),
        ("qstat_R_fullwide.txt", JobState.RUNNING),
        ("qstat_E_fullwide.txt", JobState.ENDING),
        ("qstat_F_fullwide.txt", JobState.ENDED),
        ("qstat_exit3_xfull.txt", JobState.ENDED),
        ("qstat_sigkill_xfull.txt", JobState.ENDED),
        ("qstat_walltime_xfull.txt", JobState.TIMEOUT),
        ("qstat_qdel_queued_xfull.txt", JobState.CANCELLED),
        ("qstat_qdel_running_xfull.txt", JobState.CANCELLED),
        ("qstat_depend_child_parent_failed_xfull.txt", JobState.NOT_LAUNCHED),
        ("node_down.txt", JobState.NODE_FAIL),
        ("preempted.txt", JobState.PREEMPTED),
        ("suspended.txt", JobState.RUNNING),
        ("hook_held.txt", JobState.REFUSED),
        ("hook_deleted.txt", JobState.REFUSED),
        ("prologue_failed.txt", JobState.REFUSED),
        ("qstat_bad_output_path_direct_xfull.txt", JobState.REFUSED),
    ],
)
def test_each_way_of_ending_has_its_state(name, state):
    assert [seen.state for seen, _ in sightings(name)] == [state]


@pytest.mark.parametrize(
    ("name", "reason", "hopeless"),
    [
        ("qstat_Q_fullwide.txt", "it asks for ncpus=8, and 5 of 8 are free", False),
        ("qstat_Q_never_fullwide.txt", "it asks for ncpus=999, and the whole cluster has 8", True),
        ("too_many_nodes.txt", "it needs more nodes than are free", False),
        ("qstat_H_fullwide.txt", "held; qrls frees it", False),
        ("array_held.txt", "held; qrls frees it", False),
        ("qstat_W_fullwide.txt", "its earliest start time has not come", False),
        ("dependency_hold.txt", "waiting for another job", False),
    ],
)
def test_a_waiting_job_has_its_reason(name, reason, hopeless):
    assert {(seen.reason, seen.hopeless) for seen, _ in sightings(name)} == {(reason, hopeless)}


def test_a_waiting_job_has_a_reason_whatever_comment_it_is_left_with():
    for letter in "QHWT":
        for comment in ("", "Job run at Mon Jan 04 at 05:20 on (a:ncpus=4)", "Not Running: x"):
            record = {"job_state": letter, "comment": comment}
            ((seen, _, _),) = qstat.sightings({"1.a": record}, history=True)
            assert seen.reason and "Job run" not in seen.reason


def test_a_suspended_job_says_so():
    ((seen, row),) = sightings("suspended.txt")
    assert (row.state, seen.nodes) == ("SUSPENDED", "pbs2")
    assert seen.reason == "suspended to make room for a job of higher priority"


@pytest.mark.parametrize(
    ("name", "state", "reason"),
    [
        ("mom_hung_deleted.txt", JobState.ENDING, reasons.BEING_DELETED),
        ("qstat_R_fullwide.txt", JobState.RUNNING, ""),
        ("qstat_qdel_running_xfull.txt", JobState.CANCELLED, ""),
    ],
)
def test_a_deleted_job_says_so_until_its_mom_has_ended_it(name, state, reason):
    assert [(seen.state, seen.reason) for seen, _ in sightings(name)] == [(state, reason)]


@pytest.mark.parametrize(("seconds", "reason"), [(1, ""), (30, reasons.SENT)])
def test_a_job_that_its_mom_is_slow_to_start_says_so(monkeypatch, seconds, reason):
    sent = datetime(2027, 1, 5, 9, 36, 14, tzinfo=UTC).timestamp()
    monkeypatch.setattr(time, "time", lambda: sent + seconds)
    ((seen, _),) = sightings("mom_hung.txt")
    assert (seen.state, seen.reason) == (JobState.RUNNING, reason)


def test_a_deleted_job_is_not_listed_as_running():
    ((_, row),) = sightings("mom_hung_deleted.txt")
    assert row.state == "EXITING" and qstat.is_listed(row)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("tmpdir_read_only.txt", reasons.MOM_FAILED),
        ("qstat_depend_child_parent_failed_xfull.txt", ""),
    ],
)
def test_only_a_job_that_reached_a_mom_is_said_to_have_failed_there(name, reason):
    ((seen, _),) = sightings(name)
    assert (seen.state, seen.reason) == (JobState.NOT_LAUNCHED, reason)


def test_only_the_task_that_a_node_refused_is_said_to_be():
    first, second = (seen.reason for seen, _ in sightings("hook_held_array.txt"))
    assert (first, second) == (reasons.NODE_REFUSED, reasons.ARRAY_HELD)


def test_a_comment_that_we_do_not_know_is_shown_as_it_is():
    assert reasons.explain("Not Running: the moon is full") == "the moon is full"


def test_an_arrays_tasks_have_states_of_their_own():
    assert by_task("array_history_on.txt", history=True) == {
        0: JobState.ENDED,
        1: JobState.ENDED,
        2: JobState.RUNNING,
        3: JobState.PENDING,
        4: JobState.CANCELLED,
    }


def test_without_history_a_finished_task_is_not_judged_by_its_arrays_status():
    assert by_task("array_history_off.txt", history=False) == {
        2: JobState.RUNNING,
        3: JobState.PENDING,
    }


def test_an_array_folds_into_one_row():
    pairs = sightings("array_history_on.txt") + sightings("qstat_R_fullwide.txt")
    listing = Listing.of(row for seen, row in pairs if seen.state.active)
    assert [queue.cells(listing, row, reasons.explain)[::5] for row in queue.folded(listing)] == [
        ("58 [2 tasks]", "1 running, 1 queued; pbs2"),
        ("15.vm", "vm"),
    ]


def test_the_time_of_an_ending_is_read_as_utc():
    text = "Job Id: 1.a\n    job_state = F\n    obittime = Sat Jan  2 09:44:50 2027\n"
    ((seen, _, _),) = qstat.sightings(replies.records(text, replies.JOB), history=True)
    assert seen.ended == datetime(2027, 1, 2, 9, 44, 50, tzinfo=UTC).timestamp()


def test_wrapped_lines_read_the_same_as_wide_ones():
    wide, wrapped = (
        replies.records(recorded.text(f"qstat_R_{form}.txt"), replies.JOB)
        for form in ("fullwide", "full")
    )
    assert wide == wrapped


def test_a_value_cannot_forge_an_attribute_or_a_job():
    assert [row.state for _, row in sightings("nasty_newline_fullwide.txt")] == ["HELD"]
    for text in nasty_texts(1):
        value = f"x{text}\u2028Job Id: 2.a\r    job_state = R x".replace("\n", "\\n")
        found = replies.records(f"Job Id: 1.a\n    comment = {value}\n", replies.JOB)
        assert found == {"1.a": {"comment": value}}


def test_a_damaged_listing_never_makes_an_ending_out_of_a_live_job():
    chance = random.Random(1)
    lines = (recorded.text("array_held.txt") + recorded.text("qstat_R_fullwide.txt")).split("\n")
    for _ in range(300):
        kept = [line[: chance.choice([999] * 9 + [15])] for line in lines if chance.random() < 0.8]
        found = replies.records("\n".join(kept), replies.JOB)
        assert all(seen.state.active for seen, _, _ in qstat.sightings(found, history=True))


@pytest.mark.parametrize(
    ("name", "harmless"),
    [
        ("qdel_finished.stderr.txt", True),
        ("qdel_unknown.stderr.txt", True),
        ("qstat_ids_known_unknown_fullwide.stderr.txt", True),
        ("server_down_qstat.stderr.txt", False),
        ("server_down_qdel.stderr.txt", False),
    ],
)
def test_a_job_that_is_gone_is_no_failure_and_a_silent_server_is(name, harmless):
    assert replies.only_missed_jobs(recorded.reply(name)) is harmless


def test_details_name_the_logs_of_an_arrays_task():
    text = recorded.text("array_held.txt")
    assert qstat.details(text, "59[1].pbs1").stdout == "/home/pbsadmin/held.o59.1"


@pytest.mark.parametrize(
    ("log", "state"),
    [
        (recorded.text("walltime_stderr_file.txt") + traces.TOLD_TO_END, JobState.TIMEOUT),
        (recorded.text("sister_down.log"), JobState.NODE_FAIL),
        (traces.TOLD_TO_END, JobState.CANCELLED),
        (recorded.text("preempted.log"), JobState.PREEMPTED),
        (recorded.text("prologue_failed.log"), JobState.REFUSED),
        ("", JobState.ENDED),
    ],
)
def test_a_jobs_own_log_says_how_it_ended(log, state):
    listed = f"other.0.log x\nabc.3.log {' '.join(log.splitlines())}\n"
    (seen,) = traces.from_logs(listed, [Target("hc-x-abc")])
    assert (seen.name, seen.tasks, seen.state) == ("hc-x-abc", (range(3, 4),), state)


def test_tracejob_tells_a_deleted_job_from_another():
    (seen,) = traces.endings(recorded.text("tracejob_deleted.txt"), [Target("wide", "60.pbs1")])
    assert (seen.name, seen.job_id, seen.state) == ("wide", "60.pbs1", JobState.CANCELLED)


def routes_of(name):
    return queues.routes_from(queues.Queue(queues.Server("", {}, QUEUES), name), lambda _: None)


def hosts_of(name):
    found = nodes.hosts(nodes.of_queues([route[-1] for route in routes_of(name)], VNODES), {})
    return {node.name: node for node in found}


@pytest.mark.parametrize(
    ("name", "hosts", "limit"),
    [
        ("workq", ["pbs1", "pbs3"], None),
        ("short", ["pbs2"], 1200),
        ("gpu", ["pbs3"], 7200),
        ("any", ["pbs2", "pbs3"], 7200),
    ],
    ids=["untied", "tied", "labelled", "routing"],
)
def test_a_queue_has_its_own_nodes_and_time_limit(name, hosts, limit):
    assert (sorted(hosts_of(name)), queues.max_time(routes_of(name))) == (hosts, limit)


def test_a_host_is_the_sum_of_its_vnodes():
    node = hosts_of("gpu")["pbs3"]
    assert (node.cpus, node.memory, node.gres, node.idle) == (4, 4 << 30, {"gpu": 2}, True)


def test_an_offline_node_is_unusable_with_its_comment():
    assert hosts_of("short")["pbs2"].unusable == "offline: bad DIMM"


def test_a_reservation_has_only_the_cpus_that_it_holds():
    (reservation,) = replies.records(
        recorded.text("reservations.txt"), replies.RESERVATION
    ).values()
    found = nodes.hosts(nodes.of_reservation(reservation, VNODES), {}, reserved_for_us=True)
    assert [(node.name, node.cpus) for node in found] == [("pbs3", 3)]


@pytest.mark.parametrize("ours", [True, False])
def test_a_reserved_node_is_usable_only_through_its_reservation(ours):
    (node,) = nodes.hosts(
        {"n": VNODES["pbs1"] | {"state": "resv-exclusive"}}, {}, reserved_for_us=ours
    )
    assert bool(node.unusable) is not ours
