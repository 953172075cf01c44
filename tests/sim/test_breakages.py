"""The schedules can fail: each of these breaks the engine on purpose, and has to be noticed."""

import pytest

from hpcconsole.engine.drive import gates, retries
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.inbox import Inbox
from hpcconsole.engine.drive.missing import Missing
from hpcconsole.engine.drive.output import Output
from hpcconsole.engine.drive.submit import Submitter
from tests.sim import faults
from tests.sim.checks import play_and_check
from tests.sim.schedules import from_seed


def then(patch, owner, name, more):
    """Has a method go on to do `more`, with the same arguments."""
    real = getattr(owner, name)

    def changed(*arguments, **keywords):
        result = real(*arguments, **keywords)
        more(*arguments)
        return result

    patch.setattr(owner, name, changed)


def submits_before_the_intent_is_safe(patch):
    def launch(submitter, scripts, real=Submitter._launch):
        with patch.context() as meanwhile:
            meanwhile.setattr(submitter._context.journal, "commit", lambda: None)
            batch = real(submitter, scripts)
        submitter._context.errands.finish_acting()
        return batch

    patch.setattr(Submitter, "_launch", launch)


def deletes_records_before_they_are_safe(patch):
    then(patch, Inbox, "read", Inbox.tidy)


def deletes_the_claims_of_ended_steps(patch):
    def delete(context, attempt, verdict):
        context.workdir.disk.remove(attempt.current.log_name("stdout"))

    then(patch, Context, "conclude", delete)


def does_not_wait_for_late_records(patch):
    patch.setattr(Missing, "_grace", lambda *_: 0)


def judges_torn_output(patch):
    def forget_sizes(output, attempt, spec, now):
        for stream in output.streams:
            stream.size = None  # whatever is there

    then(patch, Output, "__init__", forget_sizes)


def never_sends_a_lost_job_again(patch):
    patch.setattr(Submitter, "send_again", lambda *_: None)


def holds_deadlines_to_the_wall_clock(patch):
    patch.setattr(Context, "has_passed", lambda context, at: context.clock.wall() > at)


def runs_what_needs_a_failed_case(patch):
    patch.setattr(gates, "_blocked", lambda *_: None)


def forgets_retries(patch):
    patch.setattr(retries, "retry", lambda *_: None)


BREAKAGES = {
    submits_before_the_intent_is_safe: "before its intent was safe",
    deletes_records_before_they_are_safe: "is lost",
    deletes_the_claims_of_ended_steps: "ran twice",
    does_not_wait_for_late_records: "is lost",
    judges_torn_output: "wrong numbers",
    never_sends_a_lost_job_again: "has not ended",
    holds_deadlines_to_the_wall_clock: "never ran",
    runs_what_needs_a_failed_case: "out of order",
    forgets_retries: "not retried",
}
# The schedules find these unaided too, but only after some hundreds.
SHORTCUTS = {deletes_the_claims_of_ended_steps: [(0, faults.Lose("submit", "twice", times=7))]}


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("breakage", BREAKAGES, ids=lambda breakage: breakage.__name__)
def test_a_broken_engine_is_noticed(breakage, monkeypatch):
    breakage(monkeypatch)
    for seed in range(1000):
        schedule = from_seed(seed)
        schedule.faults.extend(SHORTCUTS.get(breakage, ()))
        try:
            play_and_check(schedule)
        except AssertionError as error:
            if BREAKAGES[breakage] in str(error):
                return
    pytest.fail("no schedule noticed it")
