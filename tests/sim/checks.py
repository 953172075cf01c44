"""What must hold after any schedule: the stored run against what really happened in its world."""

import shutil
from collections import Counter
from math import inf

from hpcconsole.backends.model import JobState
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.causes import ACCUSING, Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.store.folders import Stored
from tests.sim import faults


def play_and_check(schedule):
    world = schedule.play()
    Audit(schedule, world).check()
    shutil.rmtree(world.folder)


class Audit:
    def __init__(self, schedule, world):
        self.schedule, self.world = schedule, world
        self.run = Stored(world.folder).run
        self.attempts = [attempt for case in self.run.cases for attempt in case.attempts]
        self.executions = {execution.step.key: execution for execution in world.executions}

    def check(self):
        self.each_step_ran_at_most_once()
        self.the_journal_has_what_the_client_had()
        self.no_node_had_two_of_a_sweeps_cases_at_once()
        for attempt in self.attempts:
            self.the_verdict_is_true(attempt)
            self.no_result_is_lost(attempt)
            self.it_ran_in_order(attempt)
            self.it_was_retried_as_asked(attempt)
        self.nothing_is_left_behind()

    def had(self, *kinds):
        return any(isinstance(fault, kinds) for _, fault in self.schedule.faults)

    def each_step_ran_at_most_once(self):
        counts = Counter(execution.step.key for execution in self.world.executions)
        assert max(counts.values(), default=1) == 1, f"a step ran twice: {counts}"

    def no_node_had_two_of_a_sweeps_cases_at_once(self):
        """The scheduler sees to that between jobs, but only the driver can between steps."""
        free_from = {}
        for execution in self.world.executions:
            if execution.as_step and execution.reported:
                for node in execution.nodes:
                    assert free_from.get(node, 0) <= execution.at, f"{node} ran two cases at once"
                    free_from[node] = execution.reported

    def the_journal_has_what_the_client_had(self):
        assert self.run.finished
        assert _verdicts(self.run) == _verdicts(self.world.last_seen)

    def the_verdict_is_true(self, attempt):
        """No false all-clear, and no false accusation."""
        execution = self.executions.get(attempt.current.key)
        if attempt.status is Status.PASSED:
            ran = [self.executions.get(step.key) for step in attempt.steps]
            assert all(_own_status(each) is Status.PASSED for each in ran), _tell(attempt)
            printed = [float(each.outcome.stdout.split()[1]) for each in ran]
            stored = [value for series in attempt.metrics for value in series.values]
            assert stored == printed, f"wrong numbers: {_tell(attempt)}"
        elif attempt.kind is Kind.NODE_FAILURE:
            assert self._lost_a_node(attempt), _tell(attempt)
        elif attempt.kind in ACCUSING:
            assert _own_status(execution) is Status.FAILED, _tell(attempt)

    def no_result_is_lost(self, attempt):
        """An attempt has its command's own verdict, unless something really stood in the way."""
        step = attempt.current
        execution = self.executions.get(step.key)
        own = _own_status(execution)
        if own is attempt.status and (step is attempt.steps[-1] or own is Status.FAILED):
            return
        if attempt.cancelling and attempt.status is Status.CANCELLED:
            assert self.world.cancel_was_asked
        elif isinstance(attempt.cause, causes.CutOff):
            again = attempt is not attempt.case.last or self.world.cancel_was_asked
            assert again, f"not run again: {_tell(attempt)}"
        elif attempt.kind is Kind.NODE_FAILURE and self._crashed_as_its_node_died(attempt):
            assert own is Status.FAILED, _tell(attempt)
        elif own:
            # With the scheduler's word on a job, records get only a moment to show; and a crash
            # at the time of that is put down to it.
            crashed = _looks_like_a_crash(execution)
            excusable = self.had(faults.LateFiles) or (own is Status.FAILED and crashed)
            assert excusable and self._blows(attempt), f"{own} is lost: {_tell(attempt)}"
        elif execution and execution.at <= self._concluded_at(attempt):
            assert self._blows(attempt), f"it was cut short: {_tell(attempt)}"
        else:
            assert self._could_not_run(attempt), f"it never ran: {_tell(attempt)}"

    def _concluded_at(self, attempt):
        return self.world.concluded_at[attempt.case.index, attempt.number]

    def _lost_a_node(self, attempt):
        """One that died just after the step was killed cannot be told from one that killed it."""
        blows = self.world.blows[attempt.current.key]
        died = any(self.world.scheduler.nodes[name].dead for name in attempt.current.nodes)
        if JobState.NODE_FAIL in blows or (died and blows):
            return True
        return self._crashed_as_its_node_died(attempt)

    def _crashed_as_its_node_died(self, attempt):
        execution = self.executions.get(attempt.current.key)
        if not (execution and execution.reported and _looks_like_a_crash(execution)):
            return False
        deaths = (self.world.died_at.get(node, inf) for node in execution.nodes)
        return any(0 <= at - execution.reported < 5 for at in deaths)

    def _blows(self, attempt):
        return [fate for step in attempt.steps for fate in self.world.blows[step.key]]

    def _could_not_run(self, attempt):
        blows, step = self._blows(attempt), attempt.current
        if attempt.kind is Kind.BLOCKED:
            needed = self.run.by_id[attempt.cause.case]
            return any(each.status is not Status.PASSED for each in needed.attempts)
        if isinstance(attempt.cause, causes.NodeUnusable):
            return self.had(faults.Drain, faults.NodeDies)
        if isinstance(attempt.cause, causes.ControlTooLate):
            return attempt.case.control
        if attempt.kind is Kind.UNTESTED:
            return self._deadline_had_passed(attempt)
        if isinstance(attempt.cause, causes.NeverRuns | causes.Rejected):
            return self.schedule.work[int(attempt.case.test[1:])].shape == "too_large"
        if isinstance(attempt.cause, causes.SubmitUnanswered):
            return self.had(faults.Lose, faults.Outage, faults.LinkDown, faults.Kill, faults.KillOn)
        left_no_record = isinstance(attempt.cause, causes.NoRecord | causes.Lost)
        if left_no_record and self._deadline_was_lost(attempt):
            return True
        if not blows:
            return False
        # One that the scheduler itself has interrupted, once, goes in again.
        told_of = self.schedule.site.keeps_ended > 100 or self.schedule.site.accounting
        owed_another = told_of and blows in ([JobState.NODE_FAIL], [JobState.PREEMPTED])
        return not owed_another or step.log_name("stdout") in self.world.disk

    def _deadline_was_lost(self, attempt):
        """A killed client had stopped it at the deadline, which the next one's clock denies."""
        was_stopped = f"out/{attempt.current.key}.cancel" in self.world.disk
        lost = self.had(faults.ClockJump) and self.had(faults.Kill, faults.KillOn)
        return bool(attempt.deadline and was_stopped and lost)

    def _deadline_had_passed(self, attempt):
        # A client that starts after a jump cannot tell it from time that has gone by.
        if self.had(faults.ClockJump) and self.had(
            faults.Kill, faults.KillOn, faults.Quit, faults.Rerun
        ):
            return True
        return self._concluded_at(attempt) >= self.world.deadlines[attempt.deadline] - 0.01

    def it_ran_in_order(self, attempt):
        """A stage runs after the one before it has passed, and a case after what it needs has."""
        for before, step in zip(attempt.steps, attempt.steps[1:], strict=False):
            if execution := self.executions.get(step.key):
                assert self._passed_before(before, execution), f"out of order: {_tell(attempt)}"
        first = self.executions.get(attempt.steps[0].key)
        if first and "needs" in attempt.definition.table and not attempt.case.retest:
            needed = [case for case in self.run.cases if case.test == "t0" and not case.retest]
            nearby = [case for case in needed if set(case.nodes) & set(attempt.case.nodes)]
            for case in nearby or needed:
                tries = (each.steps[-1] for each in case.attempts)
                passed = any(self._passed_before(step, first) for step in tries)
                assert passed, f"out of order: {_tell(attempt)}"

    def _passed_before(self, step, execution):
        earlier = self.executions.get(step.key)
        return _own_status(earlier) is Status.PASSED and earlier.reported <= execution.at

    def it_was_retried_as_asked(self, attempt):
        is_last = attempt is attempt.case.last
        if attempt.status is Status.FAILED and attempt.retries and not attempt.case.nodes:
            assert not is_last or self.world.cancel_was_asked, f"not retried: {_tell(attempt)}"
        reruns = sum(isinstance(fault, faults.Rerun) for _, fault in self.schedule.faults)
        cuts = sum(isinstance(each.cause, causes.CutOff) for each in attempt.case.attempts)
        assert cuts <= 2
        assert attempt.number <= 1 + self.schedule.retries + reruns + cuts
        assert is_last or attempt.status is not Status.PASSED or reruns

    def nothing_is_left_behind(self):
        """The queue empties by itself, and nothing starts once the run has ended."""
        world, started = self.world, len(self.world.executions)
        world.timeline.advance(600)
        late = [execution.step.key for execution in world.executions[started:]]
        assert not late, f"started after the run's end: {late}"
        left = [task.job.name for task in world.scheduler.active]
        # A submit that outlives its client, or a cancel that is lost, can leave a job that is
        # too large to start and find out that it has nothing to do.
        assert not left or self.had(faults.Kill, faults.KillOn, faults.Lose, faults.LinkDown), (
            f"queued: {left}"
        )


def _own_status(execution):
    """None unless it came to an end by itself, and its job wrote that down."""
    if not (execution and execution.reported) or execution.stopped in ("signal", "cancel"):
        return None
    return Status.FAILED if execution.stopped or execution.outcome.code else Status.PASSED


def _looks_like_a_crash(execution):
    return execution.outcome.code > 128 or len(execution.nodes) > 1


def _verdicts(run):
    return [(a.case.id, a.number, a.status, a.cause) for case in run.cases for a in case.attempts]


def _tell(attempt):
    return f"{attempt.case.id} at step {attempt.current.key} is {attempt.status}: {attempt.cause}"
