"""Moves a run forward, one tick at a time. `_run_phases` is the whole of a tick.

Only the thread that calls `tick` changes the run. It reads and writes the work directory itself,
and leaves whatever waits for the scheduler to errands, so that no phase waits for another.
"""

from __future__ import annotations

import logging
from functools import cached_property
from typing import TYPE_CHECKING

from hpcconsole.backends.cluster import Cluster
from hpcconsole.base.errors import LoginNeeded, Unreachable
from hpcconsole.engine.drive import retries
from hpcconsole.engine.drive.collect import Collector
from hpcconsole.engine.drive.context import Context, Outside
from hpcconsole.engine.drive.dispatch import Dispatcher
from hpcconsole.engine.drive.inbox import Inbox
from hpcconsole.engine.drive.leftovers import Leftovers
from hpcconsole.engine.drive.missing import Missing
from hpcconsole.engine.drive.stop import Stopper
from hpcconsole.engine.drive.submit import Submitter
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.store import events, requests
from hpcconsole.store.folders import Stored
from hpcconsole.store.journal import Writer
from hpcconsole.store.model import Attempt

if TYPE_CHECKING:
    from hpcconsole.engine.drive.allocations.stepping import Stepping
    from hpcconsole.engine.drive.diagnosing import Diagnoser
    from hpcconsole.engine.drive.rounds import Rounds

# In seconds.
_AT_ONCE = 0.01
_FASTEST = 0.02
_SLOWEST = 0.5
_LONGEST_RETRY = 15
_SUMMARY_EVERY = 2
_WORTH_WAITING = 5  # for the answer to a question, before the run counts as settled without it

_log = logging.getLogger(__name__)


class Driver:
    def __init__(
        self,
        stored: Stored,
        journal: Writer,
        cluster: Cluster,
        *,
        submits: bool,
        outside: Outside | None = None,
    ) -> None:
        """Without `submits` it only catches up with the jobs that are out."""
        self._stored = stored
        self._submits = submits
        self._outside = outside or Outside.real(cluster, stored.run)
        self._assemble(journal, cluster)

    def _assemble(self, journal: Writer, cluster: Cluster) -> None:
        """Each round of a burn-in gets new parts, so that none of them grows over days."""
        stored, run = self._stored, self._stored.run
        self._context = context = Context(run, stored.folder, journal, cluster, self._outside)
        for name in ("_diagnoser", "_rounds"):
            vars(self).pop(name, None)
        self._inbox = Inbox(context, may_rest=self._submits)
        self._leftovers = Leftovers(context)
        self._missing = Missing(context)
        self._watch = Watch(context, self._missing, self._leftovers)
        self._collector = Collector(context, self._watch)
        self._stopper = Stopper(context, self._watch)
        self._submitter = Submitter(context, self._watch)
        self._is_sweep = any(case.nodes for case in run.cases)
        self._stepping = self._make_stepping() if self._is_sweep or run.later else None
        self._dispatcher = Dispatcher(
            context, self._submitter, self._leftovers, self._watch, self._stepping
        )
        # An ended attempt may be owed a retry by a driver that was killed.
        owed = filter(retries.may_be_owed_one, (case.last for case in run.cases))
        self._changed = dict.fromkeys(owed) | run.live
        self._last_news = self._next_tick = self._saved_at = context.now()
        self._saved_version = 0
        self._failures = 0
        self.settled = False
        """Whether the last tick left nothing that it could do at once."""
        run.on_change = self._note_change

    @property
    def finished(self) -> bool:
        return self._context.run.finished and self._owes_nothing

    @property
    def _owes_nothing(self) -> bool:
        context = self._context
        owed = self._changed or self._stopper.busy or self._leftovers.busy or context.errands.acting
        return not (owed or (self._stepping and self._stepping.busy))

    def tick(self) -> float:
        """Returns how long to wait before the next. Raises LoginNeeded."""
        context, began = self._context, self._context.now()
        waits_for_errand = context.errands.youngest() is not None and not context.errands.answered
        if waits_for_errand and began < self._next_tick:
            return self._pause()
        try:
            moved = self._run_phases()
            context.troubles.pop("link", None)
            self._failures = 0
        except Unreachable as error:
            context.troubles["link"] = str(error)
            self._failures += 1
            if isinstance(error, LoginNeeded):
                raise
            return min(0.25 * 2.0 ** min(self._failures, 10), _LONGEST_RETRY)
        finally:
            self._report_link()
            context.journal.commit()
        self._save_summary_now_and_then()
        self._schedule_next_tick(began, moved=moved)
        return self._pause()

    def close(self) -> None:
        """Sees through the submits and cancels that are under way."""
        self._context.run.on_change = None
        self._context.errands.finish_acting()
        self._submitter.take_answers()
        if self._stepping:
            self._stepping.close()
        self._context.journal.commit()
        if self._context.run.finished:
            self._inbox.tidy()

    def _run_phases(self) -> bool:
        """Whether anything moved."""
        context = self._context
        context.journal.commit()  # the inbox deletes only records that are safe here
        context.errands.forget_answered()
        context.partitions.take_answers()
        moved = self._take_requests()
        moved |= self._read_records()
        self._stopper.tick()
        moved |= self._judge()
        moved |= self._submit()
        self._watch.tick()
        if self._is_sweep or context.run.undiagnosed:
            self._diagnoser.tick()
        if self._stepping:
            self._stepping.tick(self._dispatcher.wanted_nodes)
        self._leftovers.tick()
        return self._go_on_to_next_round() or moved

    def _go_on_to_next_round(self) -> bool:
        context, run = self._context, self._context.run
        if run.finished or not (run.round_is_over and self._owes_nothing):
            return False
        if not self._rounds.tick():
            return False
        self._assemble(context.journal, context.cluster)
        return True

    @cached_property
    def _rounds(self) -> Rounds:
        from hpcconsole.engine.drive.rounds import Rounds  # other runs need not load it

        return Rounds(self._context, submits=self._submits)

    def _take_requests(self) -> bool:
        """Cancels and reruns."""
        context = self._context
        waiting = requests.pending(context.folder)
        for request in waiting:
            _log.info("taking the request %s", request.name)
            for event in requests.events_of(request, context.run):
                context.emit(event)
            context.journal.commit()
            self._stored.save_summary()
            request.unlink(missing_ok=True)
        return bool(waiting)

    def _read_records(self) -> bool:
        """What the jobs have written, and only then what their silence means."""
        moved = self._inbox.read()
        self._missing.end_overdue(self._inbox.may_have_more)
        self._share_changes()
        return moved

    def _judge(self) -> bool:
        moved = self._collector.tick()
        self._share_changes()
        return moved

    def _submit(self) -> bool:
        if not self._submits:
            return False
        if self._submitter.take_answers():
            self._last_news = self._context.now()
        self._dispatcher.take_back(self._submitter.take_refused())
        self._share_changes()
        self._submitter.send_again(self._missing.never_arrived)
        moved = self._dispatcher.tick()
        self._share_changes()
        return moved

    def _make_stepping(self) -> Stepping | None:
        if not (steps := self._context.cluster.backend.steps()):
            return None
        from hpcconsole.engine.drive.allocations.stepping import Stepping

        return Stepping(self._context, steps, self._watch, self._submitter, self._leftovers)

    @cached_property
    def _diagnoser(self) -> Diagnoser:
        from hpcconsole.engine.drive.diagnosing import Diagnoser  # other runs need not load it

        return Diagnoser(self._context)

    def _note_change(self, attempt: Attempt) -> None:
        self._changed[attempt] = None

    def _share_changes(self) -> None:
        """Each part looks only at the attempts that have changed, so a tick costs only the news."""
        while self._changed:
            changed, self._changed = self._changed, {}
            retries.retry(self._context, changed)
            for part in (self._collector, self._stopper, self._dispatcher):
                part.consider(changed)

    def _report_link(self) -> None:
        context = self._context
        why = next(iter(context.troubles.values()), "")
        since, reported = context.run.stale or (context.clock.wall(), "")
        if why != reported:
            _log.warning("%s", f"stale: {why}" if why else "in touch again")
            context.emit(events.LinkChanged(since=since, why=why))

    def _save_summary_now_and_then(self) -> None:
        now, version = self._context.now(), self._context.run.version
        if now - self._saved_at > _SUMMARY_EVERY and self._saved_version != version:
            self._stored.save_summary()
            self._saved_at, self._saved_version = now, version

    def _schedule_next_tick(self, began: float, *, moved: bool) -> None:
        context, now = self._context, self._context.now()
        if moved:
            self._last_news = now
        can_submit = self._submits and self._dispatcher.can_go_on
        asked = context.errands.youngest()
        waiting = context.errands.acting or (asked is not None and asked < _WORTH_WAITING)
        can_stop = self._stopper.busy and "cancel" not in context.troubles
        more_to_do = can_submit or can_stop or self._missing.overdue or bool(self._changed)
        self.settled = not (moved or more_to_do or waiting or self._watch.just_answered)
        if self._collector.backlogged or can_submit:
            self._next_tick = now + _AT_ONCE
            return
        # News comes in bursts, so look often just after some. With much still to come, the end
        # of the run is not near, and fewer, larger batches cost the file system less.
        tasks = sum(len(job.live) for job in context.run.jobs_out.values())
        far_off = max(tasks / 300, len(context.run.live) / 1200)
        period = min(_FASTEST + (now - self._last_news) / 10 + far_off, _SLOWEST)
        # Over a slow link, the tick itself was pause enough.
        self._next_tick = max(began + period, now + _AT_ONCE)

    def _pause(self) -> float:
        """Until the next tick, or until an errand may be back. Seeing that it is not is free."""
        pause = round(self._next_tick - self._context.now(), 4)
        if (age := self._context.errands.youngest()) is not None:
            pause = 0 if self._context.errands.answered else min(pause, 0.003 + age / 8)
        return max(pause, 0.001)
