"""Moves a run forward, one tick at a time."""

import time

from hpcconsole.backends.cluster import Cluster
from hpcconsole.base.errors import LoginNeeded, Unreachable
from hpcconsole.engine.drive import followup
from hpcconsole.engine.drive.collect import Collector
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.dispatch import Dispatcher
from hpcconsole.engine.drive.inbox import Inbox
from hpcconsole.engine.drive.stop import Stopper
from hpcconsole.engine.drive.submit import Submitter
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.engine.plan import Planner
from hpcconsole.store import events, requests
from hpcconsole.store.folders import Stored
from hpcconsole.store.journal import Writer
from hpcconsole.store.model import Attempt

_FASTEST = 0.04
_SLOWEST = 0.5


class Driver:
    def __init__(self, stored: Stored, journal: Writer, cluster: Cluster, *, submits: bool) -> None:
        """Without `submits` it only catches up with the jobs that are out."""
        run = stored.run
        self._stored = stored
        self._submits = submits
        self._context = Context(run, stored.folder, journal, cluster, Planner(run, cluster))
        self._inbox = Inbox(self._context)
        self._watch = Watch(self._context)
        self._collector = Collector(self._context, self._watch)
        self._submitter = Submitter(self._context, self._watch)
        self._dispatcher = Dispatcher(self._context, self._submitter)
        self._stopper = Stopper(self._context, self._watch)
        self._touched = {case.last: None for case in run.cases if case.last.retries} | run.live
        self._moved = self._saved = time.monotonic()
        self._saved_version = 0
        self._failures = 0
        self.settled = False
        """Whether the last tick left nothing that it could do at once."""
        run.on_change = self._touch

    @property
    def finished(self) -> bool:
        return self._context.run.finished and not (self._touched or self._stopper.busy)

    def tick(self) -> float:
        """Returns how long to wait before the next. Raises LoginNeeded."""
        context, began = self._context, time.monotonic()
        try:
            moved = self._work()
            context.troubles.pop("link", None)
            self._failures = 0
        except Unreachable as error:
            context.troubles["link"] = str(error)
            self._failures += 1
            if isinstance(error, LoginNeeded):
                raise
            return min(0.25 * 2.0 ** min(self._failures, 10), 15)
        finally:
            self._report_link()
            context.journal.commit()
        now = time.monotonic()
        self.settled = not (moved or (self._dispatcher.can_go_on and self._submits))
        self._moved = now if moved else self._moved
        if now - self._saved > 2 and self._saved_version != context.run.version:
            self._stored.save_summary()
            self._saved, self._saved_version = now, context.run.version
        if self._collector.backlogged or (self._dispatcher.can_go_on and self._submits):
            return 0.01
        # News comes in bursts, so look often just after some. With much still to come, the end
        # of the run is not near, and fewer, larger batches cost the file system less.
        tasks = sum(len(job.live) for job in context.run.jobs_out.values())
        far_off = max(tasks / 300, len(context.run.live) / 1200)
        period = min(_FASTEST + (now - self._moved) / 10 + far_off, _SLOWEST)
        return max(period - (now - began), 0.01)  # over a slow link the tick was pause enough

    def close(self) -> None:
        self._context.run.on_change = None
        if self._context.run.finished:
            self._inbox.tidy()

    def _work(self) -> bool:
        context = self._context
        context.journal.commit()  # the inbox deletes only records that are safe here
        moved = self._take_requests()
        if context.run.jobs:
            moved |= self._inbox.read()
        self._share_news()
        self._watch.tick()
        self._stopper.tick()
        moved |= self._collector.tick()
        self._share_news()
        if self._submits:
            self._submitter.resend_lost()
            moved |= self._dispatcher.tick()
            self._share_news()
        followup.diagnose(context)
        return moved

    def _touch(self, attempt: Attempt) -> None:
        self._touched[attempt] = None

    def _share_news(self) -> None:
        while self._touched:
            touched, self._touched = self._touched, {}
            followup.retry(self._context, touched)
            for part in (self._collector, self._stopper, self._dispatcher):
                part.consider(touched)

    def _take_requests(self) -> bool:
        context = self._context
        waiting = requests.pending(context.folder)
        for request in waiting:
            for event in requests.events_of(request, context.run):
                context.emit(event)
            context.journal.commit()
            self._stored.save_summary()
            request.unlink(missing_ok=True)
        return bool(waiting)

    def _report_link(self) -> None:
        context = self._context
        why = next(iter(context.troubles.values()), "")
        since, known = context.run.stale or (time.time(), "")
        if why != known:
            context.emit(events.LinkChanged(since=since, why=why))
