"""Replies that the lab cannot be made to give, and some that it gave."""

import re
import shlex
import time
from pathlib import Path

import pytest

from hpcconsole.backends.listing import Listing, QueueJob
from hpcconsole.backends.model import Answer, Inexpressible, JobState, Request, Target
from hpcconsole.backends.slurm import nodes, reasons, replies, requests
from hpcconsole.backends.slurm.backend import Slurm
from hpcconsole.backends.slurm.commands import mark
from hpcconsole.catalog.resources import Resources
from hpcconsole.config import Settings
from hpcconsole.reports import queue
from hpcconsole.shell.pipes import ThisMachine
from hpcconsole.shell.protocol import Reply, Shell
from tests.support.text import nasty_texts

RECORDED = Path(__file__).parents[1] / "data/slurm"
POLICY = "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"  # noqa: E501


def job(**fields):
    return QueueJob(**dict.fromkeys(QueueJob._fields, "") | fields)


def submitted(code, out="", err=""):
    return replies.submitted(Reply(code, out.encode(), err.encode()), "lab")


@pytest.mark.parametrize(
    ("out", "job_id"),
    [
        ("--> Verifying 2 things...OK\n55473\nBye 7\n", "55473"),
        ("Submitted batch job 12\n", "12"),
        ("56;lab\n", "56"),
        ("56;other\n", "56;other"),
        ("Submitted batch job 3 on cluster other\n", "3;other"),
    ],
)
def test_the_job_id_is_found_among_a_sites_banners(out, job_id):
    assert submitted(0, out).job_id == job_id


def test_an_error_on_stderr_beside_an_id_is_a_warning():
    answer = submitted(0, "7\n", "sbatch: error: invalid value, ignoring")
    assert (answer.answer, answer.message) == (
        Answer.ACCEPTED,
        "sbatch: error: invalid value, ignoring",
    )


@pytest.mark.parametrize(
    ("code", "out", "err", "answer"),
    [
        (0, "welcome\n", "", Answer.UNCLEAR),
        (0, "1\n2\n", "", Answer.UNCLEAR),
        (124, "", "Slurm job queue full, sleeping and retrying", Answer.UNCLEAR),
        (1, "", "failed: Socket timed out on send/recv operation", Answer.UNCLEAR),
        (1, "", f"sbatch: error: QOSMaxSubmitJobPerUserLimit\n{POLICY}", Answer.BUSY),
        (1, "", f"sbatch: error: QOSMaxWallDurationPerJobLimit\n{POLICY}", Answer.REJECTED),
    ],
)
def test_only_a_clear_refusal_counts_as_one(code, out, err, answer):
    assert submitted(code, out, err).answer is answer


def test_recorded_refusals_are_rejections_in_slurms_words():
    text = (RECORDED / "sbatch-errors.txt").read_text()
    refusals = re.findall(r"test-only rc=\d+\n((?:sbatch: .*\n)+)real rc=(\d+)", text)
    assert len(refusals) == 6
    for words, code in refusals:
        answer = submitted(int(code), "", words)
        assert answer.answer is Answer.REJECTED
        assert words.splitlines()[-1] in answer.message


def test_a_job_name_cannot_forge_a_row():
    names = [f"x\n9|RUNNING{text}" for text in nasty_texts(1)]
    text = "".join("~M~" + "~M~".join(job(id=str(i), name=n)) + "\n" for i, n in enumerate(names))
    assert [each.name for each in replies.listing(f"CLUSTER: a\n{text}", "~M~").jobs()] == names


def test_an_arrays_folded_ids_give_their_tasks():
    rows = [
        line.split("|")
        for line in (RECORDED / "array-squeue-cancelled.txt").read_text().splitlines()[1:]
    ]
    seen = [replies.seen(job(id=row[0], state=row[2])) for row in rows]
    states = {task: each.state for each in seen for span in each.tasks for task in span}
    assert {each.job_id for each in seen} == {"17"}
    assert sorted(states) == [1, 2, 3, 4, 5, 6, 8, 9]
    assert (states[1], states[9]) == (JobState.ENDED, JobState.CANCELLED)


@pytest.mark.parametrize("state", ["COMPLETING", "EXPEDITING", "RESV_DEL_HOLD", "SUSPENDED", "?"])
def test_a_flag_or_an_unknown_state_is_no_ending(state):
    assert replies.state_of(state).active


def test_accounting_is_believed_only_about_endings():
    text = "1|REQUEUED|n1|Unknown|a\n2|CANCELLED by 0|None assigned|5|b\n3+1|NODE_FAIL|n2|6|c\n"
    assert [(s.job_id, s.state, s.nodes) for _, s in replies.accounted(text, "|")] == [
        ("2", JobState.CANCELLED, ""),
        ("3", JobState.NODE_FAIL, "n2"),
    ]


@pytest.mark.parametrize(
    "reason", ["ReqNodeNotAvail, UnavailableNodes:r34n5", "QOSGrpNodeLimit", "Priority"]
)
def test_a_reason_that_waiting_may_cure_is_explained_and_not_acted_on(reason):
    assert reasons.explain(reason)
    assert not reasons.hopeless(reason)


@pytest.mark.parametrize(
    ("state", "reserved", "usable"),
    [
        ("idle~", False, True),
        ("planned", False, True),
        ("mixed-", False, True),
        ("maint", True, True),
        ("maint", False, False),
        ("drained$", True, False),
        ("idle*", False, False),
    ],
)
def test_nodes_in_the_chosen_reservation_are_usable(state, reserved, usable):
    cells = ["n1", state, "4", "2048", "gpu:a100:4(S:0-1),mps:1K", "(null)", "none"]
    node = nodes.node(cells, reserved_for_us=reserved)
    assert (not node.unusable) is usable
    assert node.gres == {"gpu": 4, "gpu:a100": 4, "mps": 1024}


def test_only_what_was_asked_for_is_requested():
    assert requests.directives(Request("hc-x", (Resources(),), Settings()), {}) == [
        "#SBATCH --job-name=hc-x",
        "#SBATCH --time=00:10:00",
        "#SBATCH --no-requeue",
    ]


def test_extra_args_cannot_rename_our_job():
    with pytest.raises(Inexpressible, match="--job-name"):
        requests.directives(Request("a", (Resources(extra_args="--job-name=b"),), Settings()), {})


def test_arrays_and_heterogeneous_jobs_fold_into_a_row_each():
    listing = Listing.of(
        [
            job(id="17_[3-9%2]", state="PENDING", reason="Resources"),
            job(id="5", state="PENDING", reason="Priority"),
            job(id="17_1", state="RUNNING", nodes="n1"),
            job(id="3+0", state="RUNNING", nodes="n2"),
            job(id="3+1", state="RUNNING", nodes="n[3-4]"),
        ]
    )
    rows = [queue.cells(listing, row, reasons.explain) for row in queue.folded(listing)]
    assert [(row[0], row[-1]) for row in rows] == [
        ("17 [8 tasks]", "7 pending, 1 running; n1"),
        ("5", "other jobs are ahead of it"),
        ("3 [2 parts]", "n[2-4]"),
    ]


def test_accounting_is_asked_from_before_the_submit_and_a_reused_id_means_nothing():
    """From "today" would lose a job that spans midnight."""
    shell = Shell(ThisMachine())
    slurm = Slurm(shell, "/", config={"AccountingStorageType": "accounting_storage/slurmdbd"})
    name = "hc-a-0123456789"
    rows = [["7", "TIMEOUT", "n1", "5", "other"], ["7", "NODE_FAIL", "n1", "9", f"site.{name}.x"]]
    text = "\n".join(mark().join(row) for row in rows)
    slurm.prelude = f"timeout() {{ echo {shlex.quote(text)}; }}"
    found = slurm.recall([Target(name, "7")], time.time() - 30 * 3600)
    shell.close()
    assert [(each.name, each.state) for each in found] == [(name, JobState.NODE_FAIL)]
    assert {"--starttime=now-32hours", "--jobs=7"} <= set(shell.log[-1].command.split())


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("QOSMaxCpuPerNode", "the QOS on CPUs a node"),
        ("AssocMaxMemPerNode", "the account on memory a node"),
        ("QOSMaxGRESPerJob", "the QOS on GPUs"),
        ("QOSMaxNodePerJobLimit", "the QOS on nodes"),
        ("AssocMaxWallDurationPerJobLimit", "the account on time"),
        ("QOSMaxCpuMinutesPerJobLimit", "on time"),
        ("QOSMinGRES", "on GPUs"),
        ("MaxMemPerLimit", "more memory"),
        ("QOSNotAllowed", "QOS is not permitted"),
        ("Job's_account_not_permitted_to_use_this_partition_(a_denies_b)", "not permitted to"),
        ("uid 7 not in group permitted to use this partition (a). groups allowed: b", "group"),
        ("InvalidAccount", "account is not valid"),
        ("Reservation g1 was deleted", "g1 was deleted"),
        ("launch_failed_requeued_held", "a prolog or its launch failed"),
    ],
)
def test_a_reason_that_no_wait_cures_is_hopeless_in_plain_words(reason, words):
    seen = replies.seen(job(id="1", state="PENDING", reason=reason, partition="a"))
    assert seen.hopeless
    assert words in seen.reason


@pytest.mark.parametrize(
    "reason",
    [
        "QOSMaxCpuPerUserLimit",
        "QOSMaxJobsPerUserLimit",
        "MaxGRESPerAccount",
        "MaxCpuRunMinsPerUser",
        "AssocGrpCPUMinutesLimit",
        "AssocMaxJobsLimit",
        "PartitionNodeLimit",
        "PartitionDown",
        "Constraints",
        "JobHeldAdmin",
        "MaxPoweredUpNodes",
    ],
)
def test_a_reason_that_can_pass_is_not_hopeless_by_itself(reason):
    seen = replies.seen(job(id="1", state="PENDING", reason=reason, partition="a"))
    assert not seen.hopeless
    assert " " in seen.reason


def test_one_partitions_limit_does_not_doom_a_job_that_was_sent_to_two():
    waiting = job(id="1", state="PENDING", reason="PartitionTimeLimit", partition="a,b")
    assert not replies.seen(waiting).hopeless


def test_an_expediting_job_is_pending():
    assert replies.state_of("EXPEDITING") is JobState.PENDING


@pytest.mark.parametrize(
    ("state", "usable", "idle", "asleep"),
    [
        ("blocked", True, False, False),
        ("allocated+", True, False, False),
        ("idle~", True, True, True),
        ("idle%", True, True, True),
        ("idle#", True, True, False),
        ("down~", False, False, True),
    ],
)
def test_blocked_nodes_are_only_busy_and_powered_down_ones_asleep(state, usable, idle, asleep):
    node = nodes.node(["n1", state, "4", "1", "(null)", "(null)", "none"], reserved_for_us=False)
    assert (not node.unusable, node.idle, node.asleep) == (usable, idle, asleep)


def test_generic_resources_are_counted_with_any_suffix_or_flag():
    assert nodes.gres_counts("tmp:3T,bw:lustre:no_consume:4P,gpu:1g.5gb:2(S:0),nic") == {
        "tmp": 3 << 40,
        "bw": 4 << 50,
        "bw:lustre": 4 << 50,
        "gpu": 2,
        "gpu:1g.5gb": 2,
        "nic": 1,
    }


@pytest.mark.parametrize("name", ["hc-0123456789", "hc-osu.bw_2-abcdef0123"])
@pytest.mark.parametrize("around", ["{}", "proj_{}", "hpc-{}", "{}-alice", "[a b] {}42"])
def test_our_name_is_found_inside_what_a_filter_made_of_it(name, around):
    assert replies.own_name(around.format(name)) == name
