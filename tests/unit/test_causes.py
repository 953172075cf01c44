"""Causes are stored as data, and become words only when they are shown."""

import msgspec
import pytest

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.rounds import Rounds
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Exit, Verdict, of_exit
from hpcconsole.reports.advice import next_step
from hpcconsole.reports.wording import reason, words
from hpcconsole.store import codec
from hpcconsole.store.events import Concluded

STORED = [each for each in causes.every_cause() if each.__module__ == causes.__name__]
SAMPLES = {str: "{odd} \udcff", int: 3, Status: Status.FAILED, tuple[str, ...]: ("n1", "n2")}
SAMPLES[Rounds] = Rounds().plus(2).plus(4)


def sample(cause_class):
    fields = msgspec.structs.fields(cause_class)
    return cause_class(**{each.name: SAMPLES[each.type] for each in fields if each.required})


@pytest.mark.parametrize("cause_class", STORED)
def test_every_cause_can_be_stored_and_worded(cause_class):
    event = Concluded(0, 1, 0.5, Verdict(Status.ERROR, sample(cause_class)))
    assert codec.decode(codec.encode(event)) == event
    if not cause_class.__subclasses__():
        assert words(event.verdict.cause) not in ("", cause_class.kind)


@pytest.mark.parametrize("why", ["untested: n1 is drained", "it ran past its time limit", ""])
def test_a_tests_own_words_never_decide_its_kind(why):
    skipped = of_exit(Exit(0, 0, said="skip", why=why), (0,), 60)
    failed = of_exit(Exit(0, 1, said="fail", why=why), (0,), 60)
    assert (skipped.kind, failed.kind) == (Kind.SKIP, Kind.FAILURE)
    assert next_step(failed, []) == ""


@pytest.mark.parametrize(
    ("cause", "kind"),
    [(None, Kind.UNKNOWN), (causes.CalledSkip(""), Kind.UNKNOWN), (causes.TimeLimit(1), Kind.HANG)],
)
def test_a_failed_cleanup_spoils_a_pass_or_a_skip_and_hides_no_failure(cause, kind):
    assert Verdict(Status.ERROR, cause, cleanup=causes.CleanupFailed("stuck")).kind is kind


@pytest.mark.parametrize(
    ("parts", "sentence"),
    [
        ({}, ""),
        ({"cleanup": causes.CleanupFailed("stuck")}, "cleanup failed: stuck"),
        (
            {"cause": causes.ExitCode(139, (0, 1)), "stage": "two", "last_line": "a\nb"},
            "stage two: exit code 139 (SIGSEGV), not 0 or 1: a b",
        ),
        (
            {"cause": causes.Preempted(), "symptom": causes.ExitCode(1)},
            "its job was preempted (exit code 1)",
        ),
        (
            {"cause": causes.Rejected("no"), "stage": "one", "later_stage": "two"},
            "stage one: its later stage two was rejected: no",
        ),
        ({"cause": causes.NodeUnusable("n1", "drained")}, "untested: n1 is drained"),
    ],
)
def test_a_verdicts_parts_make_one_sentence(parts, sentence):
    assert reason(Verdict(Status.ERROR, **parts)) == sentence


@pytest.mark.parametrize(
    ("cause", "advice"),
    [
        (causes.BadOutput("", started_alone=True), "--mpi=pmi2"),
        (causes.JobError("Unable to locate a modulefile for 'gcc'"), "module avail"),
        (causes.ExitCode(127), "PATH"),
        (causes.OutOfMemory(), "resources.memory"),
        (causes.TimeLimit(300), "resources.time"),
        (causes.Preempted("7"), "--reservation"),
        (causes.TimeLimit(60), "--set time="),
        (causes.Stalled("MPI_Init did not return in 40 s"), "--set patience="),
        (causes.NeverRuns("", too_large=True), "No node has"),
        (causes.NeverRuns("anything else"), "Ask for less"),
        (causes.ClusterLacks("", more_nodes=True), "nodes=1"),
        (causes.Rejected("Invalid account or account/partition combination"), "--account"),
        (causes.Rejected("Invalid partition name specified"), "--partition"),
    ],
)
def test_common_causes_come_with_a_next_step(cause, advice):
    assert advice in next_step(Verdict(Status.ERROR, cause), [])


def test_a_plain_exit_code_gets_its_next_step_from_the_output_or_has_none():
    failed = Verdict(Status.FAILED, causes.ExitCode(3))
    assert next_step(failed, []) == ""
    assert "library" in next_step(failed, ["x: error while loading shared libraries"])


@pytest.mark.parametrize(
    "words", ["each rank started alone", "module load x", "the memory limit", "write not permitted"]
)
def test_a_tests_own_message_is_not_taken_for_one_of_ours(words):
    assert next_step(Verdict(Status.FAILED, causes.CalledFail(words)), []) == ""
