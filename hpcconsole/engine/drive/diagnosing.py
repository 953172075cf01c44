"""Judges a sweep when its cases have ended, and adds the retests that the diagnosis asks for."""

import logging
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property, partial

from hpcconsole.base.errors import Problem
from hpcconsole.catalog.load import MAX_CASES
from hpcconsole.diagnosis import causes, verdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine import phases
from hpcconsole.engine.drive import patience, stragglers
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.partitions import NotYet
from hpcconsole.engine.retests import new_cases
from hpcconsole.store import events, history
from hpcconsole.store.fleet import judge_run
from hpcconsole.store.later import still_owed
from hpcconsole.store.state import Run
from hpcconsole.store.trials import SAME_TIME

_LULL = 30
_FRESH = 10  # seconds for which the nodes' states will do for choosing controls
_log = logging.getLogger(__name__)


class Diagnoser:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._awaits_nodes = False
        self._patience = patience.Patience(context)

    def tick(self) -> None:
        context = self._context
        if context.quiet_for() > SAME_TIME:
            self._give_up_on_late_controls()
        if self._is_due() and not (self._awaits_nodes and context.partitions.reading):
            self._judge()
        if (context.run.options.check or context.run.burn_in) and self._patience.is_wearing():
            self._send_for_nodes()
            busy: Collection[str] = self._busy_nodes(but_finishing=True)
            if not context.run.options.check:
                busy = stragglers.not_worth_a_wait(context.run, set(busy))
            self._patience.give_up_in_time(busy)

    @cached_property
    def _baseline(self) -> Run | None:
        """A burn-in's later rounds are warm, and the baseline may have been cold."""
        run = self._context.run
        return history.baseline_for(run) if run.round <= 1 else None

    def _is_due(self) -> bool:
        """At the end, or in a lull: waiting on for a busy node would use up the retests' time."""
        run = self._context.run
        if not (run.undiagnosed and run.live):
            return run.undiagnosed
        if run.options.check and self._only_busy_nodes_are_left():
            return True
        lull = min(_LULL, run.options.deadline / 6)  # a near deadline has to leave room for them
        # Once retests have begun, the first cases that still wait have had their lull.
        if self._context.quiet_for() <= lull and not self._retests_just_ended():
            return False
        return all(attempt.status is not Status.RUNNING for attempt in run.live)

    def _only_busy_nodes_are_left(self) -> bool:
        run = self._context.run
        if not run.concluded[-1].started or any(a.started for a in run.live):
            return False
        reached = {node for a in run.concluded if a.started for node in a.case.nodes}
        return patience.only_busy_nodes_are_left(self._context, self._busy_nodes() - reached)

    def _retests_just_ended(self) -> bool:
        run = self._context.run
        return run.concluded[-1].case.retest and not any(a.case.retest for a in run.live)

    def _judge(self) -> None:
        context, run = self._context, self._context.run
        first_deadline = max(case.last.deadline or 0 for case in run.cases if not case.retest)
        first_deadline = max(first_deadline, run.resumed_until or 0)
        deadline = first_deadline + run.options.retest_time
        may_retest = run.options.retest and not (run.cancelled or context.has_passed(deadline))
        may_retest = may_retest and len(run.cases) < 2 * MAX_CASES
        busy = self._busy_nodes() if self._awaits_nodes else set()
        judge = partial(judge_run, run, may_retest=may_retest, baseline=self._baseline, busy=busy)
        phases_to_come = not run.cancelled and any(still_owed(run).values())
        diagnosis, experiments = judge(phases_to_come=phases_to_come)
        if stragglers.would_tell_nothing_new(run, experiments):
            diagnosis, experiments = judge(phases_to_come=phases_to_come, may_retest=False)
        # Only a sweep with retests to place needs to know which nodes are free.
        if (
            experiments
            and not self._awaits_nodes
            and (self._send_for_nodes() or self._busy_nodes())
        ):
            self._awaits_nodes = True
            return
        self._awaits_nodes = False
        _log.info("%d findings so far, and %d retests", len(diagnosis.findings), len(experiments))
        if cases := new_cases(run, context.planner.specs, experiments):
            context.emit(events.CasesAdded(at=context.clock.wall(), deadline=deadline, cases=cases))
        elif run.later and not run.cancelled and self._phase_is_over():
            if cases := phases.next_cases(run, diagnosis):
                context.emit(events.CasesAdded(context.clock.wall(), cases, first_deadline))
            elif phases_to_come and not run.live:
                diagnosis, _ = judge(phases_to_come=False)
        context.emit(events.Judged(diagnosis))

    def _phase_is_over(self) -> bool:
        """But for nodes that it has not got onto. Cases that wait their turn are still to come."""
        run = self._context.run
        reached = {node for a in run.concluded if a.started for node in a.case.nodes}
        return not any(a.case.nodes and reached.issuperset(a.case.nodes) for a in run.live)

    def _partition_names(self) -> set[str]:
        run, specs = self._context.run, self._context.planner.specs
        one_each = {case.last.definition.digest: case.last for case in run.cases if case.nodes}
        names = set()
        for attempt in one_each.values():
            with suppress(Problem):  # its cases have that error
                names.add(specs.of(attempt).resources.partition or run.settings.partition)
        return names

    def _send_for_nodes(self) -> bool:
        """False if the states at hand are fresh enough, so that nothing was sent for."""
        reservation, sent = self._context.run.settings.reservation, False
        for name in self._partition_names():
            try:
                self._context.partitions.get(name, reservation, _FRESH)
            except NotYet:
                sent = True
            except Problem:
                continue  # the retests will meet it, and say so
        return sent

    def _busy_nodes(self, *, but_finishing: bool = False) -> set[str]:
        """The scheduler may still call a node busy that has just run a case of ours."""
        context, run = self._context, self._context.run
        ours = {
            node
            for attempt in run.concluded
            if attempt.ended and context.seconds_since(attempt.ended) < 2 * _FRESH
            for node in attempt.hosts
        }
        ours.update(context.holds.by_node())
        busy = set()
        for name in self._partition_names():
            known = context.cluster.known_partition(name, run.settings.reservation)
            for node in known[1].nodes if known else ():
                comes_free = node.name in ours or (but_finishing and node.finishing)
                if node.unusable or not (node.idle or comes_free):
                    busy.add(node.name)
        return busy & {*run.hardware, *run.partners}

    def _give_up_on_late_controls(self) -> None:
        """One that is still queued when the rest of its batch is long over could show nothing."""
        retests = [attempt for attempt in self._context.run.live if attempt.case.batch]
        going_on = {a.case.batch for a in retests if a.started or not a.case.control}
        for attempt in retests:
            if attempt.case.batch not in going_on and attempt.current.job:
                too_late = verdict.untested(causes.ControlTooLate(), allowed=True)
                self._context.stopping.setdefault(attempt, too_late)
