"""A verdict's cause as a sentence. Nothing reads these words back."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec.structs import asdict

from hpcconsole.base.text import count, one_line
from hpcconsole.base.units import format_duration
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.causes import Cause
from hpcconsole.diagnosis.rounds import Rounds
from hpcconsole.diagnosis.verdict import Verdict

_TO_WAIT = "`hpcconsole rerun` tries again, and a check with --deadline waits"
_FOUND = "{test} found a fault here in run {run}"


def reason(verdict: Verdict) -> str:
    """One line, or nothing for a plain pass."""
    if verdict.sentence or not (verdict.cause or verdict.cleanup):
        return verdict.sentence
    text = words(verdict.cause) if verdict.cause else ""
    if isinstance(verdict.cause, causes.Untested):
        text = f"untested: {text}"
    if verdict.symptom:
        text += f" ({words(verdict.symptom)})"
    if verdict.last_line:
        text += f": {verdict.last_line}"
    if verdict.later_stage:
        text = f"its later stage {verdict.later_stage} was {text}"
    if verdict.stage:
        text = f"stage {verdict.stage}: {text}"
    if verdict.cleanup:
        text = f"{text}; {words(verdict.cleanup)}" if text else words(verdict.cleanup)
    return one_line(text)


def words(cause: Cause) -> str:
    """The cause alone, without its stage or the word "untested"."""
    wording = WORDINGS.get(type(cause), cause.kind.value)
    return wording.format_map(asdict(cause)) if isinstance(wording, str) else wording(cause)


@lru_cache(maxsize=256)
def _signal_name(number: int) -> str:
    from signal import Signals

    return Signals(number).name if number in tuple(Signals) else ""


def _exit_code(cause: causes.ExitCode) -> str:
    text = f"exit code {cause.code}"
    if name := _signal_name(cause.code - 128):
        text += f" ({name})"
    if cause.expected != (0,):
        text += f", not {' or '.join(map(str, cause.expected))}"
    return text


def _bad_output(cause: causes.BadOutput) -> str:
    return f"{cause.fault} (and {cause.more} more)" if cause.more else cause.fault


def _time_limit(cause: causes.TimeLimit) -> str:
    return f"it ran past its time limit of {format_duration(cause.seconds)}"


def _preempted(cause: causes.Preempted) -> str:
    return f"job {cause.job} was preempted" if cause.job else "its job was preempted"


def _cut_off(cause: causes.CutOff) -> str:
    if cause.as_a_step:
        return f"it could not run as a step of job {cause.job}, and needs a job of its own"
    return f"job {cause.job}, which it shared with other nodes, ended under it: {cause.why}"


def _disk_full(cause: causes.DiskFull) -> str:
    if cause.workdir:
        return f"No space left in the work directory {cause.workdir}"
    return "No space left, or no quota, where it writes"


def _rejected(cause: causes.Rejected) -> str:
    text = f"rejected: {cause.reply}"
    return f"{text} ({cause.too_large})" if cause.too_large else text


def _no_record(cause: causes.NoRecord) -> str:
    nodes = cause.nodes or "the compute nodes"
    return f"job {cause.job} ended with no record; can {nodes} write to {cause.workdir}?"


def _fault_in_burn_in(cause: causes.FaultInBurnIn) -> str:
    found = _FOUND.format(test=cause.test, run=cause.run)
    flags = f"--repeat {cause.rounds} or --duration {format_duration(cause.seconds)}"
    return f"{found}, which only a burn-in shows; add {flags}"


def _misplaced(cause: causes.Misplaced) -> str:
    ran_on, asked_for = ",".join(cause.ran_on), ",".join(cause.asked_for)
    return f"its job ran on {ran_on}, not on {asked_for}; check extra_args"


def _queued_at_deadline(cause: causes.QueuedAtDeadline) -> str:
    if len(cause.busy) == 1:
        text = f"{cause.busy[0]} is still busy at the deadline"
    elif cause.pinned:
        text = "still waiting for its nodes at the deadline"
    else:
        text = "not started at the deadline"
    return f"{text} ({cause.wait_reason})" if cause.wait_reason else text


def _gave_up_waiting(cause: causes.GaveUpWaiting) -> str:
    if len(cause.busy) == 1:
        text = f"{cause.busy[0]} is busy with another job"
    else:
        text = "its job did not start"
    if cause.wait_reason:
        text += f" ({cause.wait_reason})"
    return f"{text}; {_TO_WAIT}"


def _cleanup_rejected(cause: causes.CleanupRejected) -> str:
    mend = f"run `bash {cause.script}` on {','.join(cause.nodes) or 'its node'}"
    return f"cleanup failed: its job did not go in ({cause.reply}); {mend}"


def listed_rounds(rounds: Rounds, most: int = 0) -> str:
    """As in "3, 7-9, 12". With `most`, of no more stretches than that."""
    spans = rounds.spans
    if most and len(spans) > most:
        spans = (*spans[: most - 1], spans[-1])
    text = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)
    unlisted = Rounds(rounds.count, spans).unlisted
    return f"{text} and {unlisted:,} more" if unlisted else text


def in_rounds(rounds: Rounds, of: int = 0) -> str:
    """What follows "in": "round 7 of 50", or "3 of 50 rounds (7, 19, 33)"."""
    listed = listed_rounds(rounds, most=8)
    if rounds.count == 1:
        return f"round {listed} of {of:,}" if of >= rounds.first else f"round {listed}"
    return f"{rounds.count:,} of {count(of, 'round')} ({listed})" if of else f"rounds {listed}"


def _wrong_in_rounds(cause: causes.FailedInRounds | causes.ErredInRounds) -> str:
    verb = "failed" if isinstance(cause, causes.FailedInRounds) else "had an error"
    text = f"it {verb} in {in_rounds(cause.rounds, cause.of)}"
    return f"{text}, kept as {cause.see}" if cause.see else text


WORDINGS: dict[type[Cause], str | Callable[[Any], str]] = {
    causes.ExitCode: _exit_code,
    causes.ExitAfterSkip: "exit code {code}, after skip was called ({why})",
    causes.CalledFail: lambda cause: cause.why or "the test called fail without a reason",
    causes.BadOutput: _bad_output,
    causes.WrongFact: _bad_output,
    causes.OutOfMemory: "it ran past its memory limit",
    causes.TimeLimit: _time_limit,
    causes.Stalled: "{why}",
    causes.NodeDied: "a node failed under job {job} ({nodes})",
    causes.Preempted: _preempted,
    causes.StepCancelled: "its job step was cancelled outside hpcconsole",
    causes.CutOff: _cut_off,
    causes.Requeued: "job {job} was interrupted and requeued",
    causes.Refused: "job {job} was not let onto its node: {why}",
    causes.NeverStarted: "job {job} never started: {why}",
    causes.JobOutOfTime: "job {job} ran out of time before this case had had its own",
    causes.Suspended: "the scheduler suspended its job while it ran",
    causes.MeasuredWhileSuspended: (
        "the scheduler suspended its job while it measured, so its numbers are void"
    ),
    causes.SchedulerSilent: "the scheduler did not answer while it ran",
    causes.DiskFull: _disk_full,
    causes.CannotWrite: "cannot write to {folder}: {why}",
    causes.SubmitUnanswered: "no clear answer to {tries} submits: {reply}",
    causes.BadRequest: "{why}",
    causes.Rejected: _rejected,
    causes.NeverRuns: "it can never run: {why}",
    causes.NeedsAbsent: "it needs {test}, which is not in this run",
    causes.BuildFailed: "the build failed on {node}: {why}",
    causes.BuildUnfinished: "it was killed, or ran out of time or memory, before it had its build",
    causes.BuildUnmet: "its build failed; see {case}",
    causes.Unjudgeable: "{why}",
    causes.UnreadFact: "{why}",
    causes.JobError: lambda cause: cause.why or "the test called error without a reason",
    causes.ToldToEnd: "its job was told to end, and the scheduler does not say why",
    causes.Lost: "lost: job {job} left the queue with no exit record",
    causes.Killed: "job {job} was killed, or could not write its exit record",
    causes.NoRecord: _no_record,
    causes.StageOutOfOrder: "the scheduler started stage {stage} before this one had ended",
    causes.OutputMissing: "its {stream} of {size} bytes did not show whole at {path}",
    causes.StageFilesGone: "it did not find what the stage before it left; a rerun starts afresh",
    causes.CalledSkip: lambda cause: cause.why or "the test called skip without a reason",
    causes.ClusterLacks: "{why}",
    causes.NodeLacks: lambda c: f"it needs {c.lack}, which {c.node or 'the node'} lacks",
    causes.NeedsUnmet: "it needs {case}, which did not pass ({status})",
    causes.NodeUnusable: lambda c: f"{c.node} is {c.state}" if c.node else c.state,
    causes.RuledOut: lambda c: f"extra_args ask for {c.lack}, which {c.node or 'the node'} lacks",
    causes.Misplaced: _misplaced,
    causes.QueuedAtDeadline: _queued_at_deadline,
    causes.GaveUpWaiting: _gave_up_waiting,
    causes.StillBusy: f"busy with another job; {_TO_WAIT}",
    causes.BusyAtDeadline: "still busy at the deadline",
    causes.ControlTooLate: "this control did not get its nodes while the retests ran",
    causes.NoPartners: "too few usable nodes can share a job with it",
    causes.FaultNotTried: f"{_FOUND}, and cannot run here now",
    causes.FaultTestGone: (
        f"{_FOUND}, and is not among the tests now; add its file, or name the tests to check"
    ),
    causes.FaultNotJudged: f"{_FOUND}, and no like node shows that it is gone",
    causes.FaultAtScale: f"{_FOUND}, but only in a group of {{nodes}} nodes; check that many",
    causes.FaultAmong: f"{_FOUND}, where nodes differed; check {{nodes}} together",
    causes.FaultNotMeasured: f"{_FOUND}, in a figure that it did not measure now",
    causes.FaultNowAndThen: f"{_FOUND}, now and then; too few retests ran to show that it is gone",
    causes.FaultInBurnIn: _fault_in_burn_in,
    causes.FaultLeftOut: "it found a fault here in run {run}, and is not a part of this check",
    causes.PackedAtDeadline: "the run's deadline passed before it could start",
    causes.UntestedInWords: "{why}",
    causes.CancelledHere: "cancelled from hpcconsole",
    causes.BundledEarly: "it had not ended when the bundle was made",
    causes.CancelledOutside: "job {job} was cancelled outside hpcconsole",
    causes.Remark: "{text}",
    causes.NotComparedYet: "it ran well, but is not yet compared with the other nodes",
    causes.BeingRetested: "it ran well, but a node of it is a suspect, and being retested",
    causes.Outlier: "{figures}",
    causes.Doubt: "{figures}",
    causes.FailedInRounds: _wrong_in_rounds,
    causes.ErredInRounds: _wrong_in_rounds,
    causes.MissedRounds: lambda cause: f"not tested in {in_rounds(cause.rounds, cause.of)}",
    causes.CleanupFailed: "cleanup failed: {why}",
    causes.CleanupRejected: _cleanup_rejected,
    causes.CleanupUnfinished: "its cleanup has not ended yet, and is job {job}",
}
"""A template, filled with the cause's fields, or a function of the cause."""
