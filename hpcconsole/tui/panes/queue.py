"""Queue: my jobs or everyone's."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from hpcconsole.api.connection import Connection, Details, Listing, QueueJob
from hpcconsole.base.hostlist import natural
from hpcconsole.base.units import format_moment
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports import queue
from hpcconsole.reports.queue import Row
from hpcconsole.tui import keys
from hpcconsole.tui.panes.lists import ListPane
from hpcconsole.tui.selection import OtherJob
from hpcconsole.tui.widgets.base import Piece
from hpcconsole.tui.widgets.table import Column

if TYPE_CHECKING:
    from hpcconsole.store.model import CaseRun

_EVERY = 10
_AT_MOST_EVERY = 2
_SORT_FIELDS = ("id", "name", "user", "state", "elapsed", "nodes")  # of each column


class QueuePane(ListPane[Row]):
    BINDINGS = keys.bindings(*keys.LISTS, "everyone", "fold", "details", "cancel", "copy", "reload")
    HINTS = (("open", "logs"), "details", ("everyone", "mine/all"), "fold", "cancel", "filter")
    COLUMNS = tuple(map(Column, queue.HEADINGS, (0.24, 0.24, 0.11, 0.14, 0.13, 1)))
    NOUN = "row"

    def __init__(self) -> None:
        super().__init__()
        self.everyone = False
        self.listing = Listing([], "\0")
        self._unfolded: frozenset[str] = frozenset()
        self._cluster: Connection | None = None
        self._asking = False
        self._due = self._asked = self._seen_at = 0.0
        self._news: object = None

    def cells(self, row: Row) -> Sequence[Piece]:
        explain = self._cluster.explain if self._cluster else str
        job, name, user, state, elapsed, where = queue.cells(self.listing, row, explain)
        return [
            ("", job),
            ("", name),
            ("muted", user),
            (state, state),
            ("muted", elapsed),
            ("", where),
        ]

    def key(self, row: Row) -> str:
        if isinstance(row, str):
            return row.partition(self.listing.separator)[0]
        return queue.family(row[0])

    def searchable(self, row: Row) -> str:
        return row if isinstance(row, str) else "\n".join(row)

    def sort_key(self, column: int) -> Callable[[Row], Any]:
        name = _SORT_FIELDS[column]
        index, separator = QueueJob._fields.index(name), self.listing.separator

        def key(row: Row) -> Any:
            # Splitting no further than the field keeps a sort of a huge queue quick.
            cells = (row if isinstance(row, str) else row[0]).split(separator, index + 1)
            text = cells[min(index, len(cells) - 1)]
            return (len(text), text) if name == "elapsed" else natural(text)

        return key

    def sync(self) -> None:
        """When the run's jobs go in, begin or are all over, the next look comes sooner."""
        news = None
        if run := self.shown_run:
            begun = bool(run.concluded or run.counts[Status.RUNNING])
            news = (bool(run.jobs), begun, bool(run.live))
        if news != self._news and not self.everyone:
            self._news, self._due = news, min(self._due, self._asked + _AT_MOST_EVERY)
        self.tick()
        self.moved()

    def take_early_answer(self) -> None:
        session = self.host.session
        if session.early_queue:
            self._cluster, self._seen_at = session.cluster, time.time()
            self.listing, self.everything = session.early_queue
            self.rearrange()

    def entered(self) -> None:
        self.action_reload()
        self.sync()

    def action_reload(self) -> None:
        self._due = min(self._due, self._asked + _AT_MOST_EVERY)
        self.tick()

    def tick(self) -> None:
        session, cluster = self.host.session, self.host.session.cluster
        if cluster != self._cluster:
            self._cluster = cluster
            self._start_over()
        if not cluster:
            self.moved()  # the first try at connecting may have failed by now
        if not cluster or self._asking or time.monotonic() < self._due:
            return
        everyone, unfolded, self._asking = self.everyone, self._unfolded, True

        def work() -> tuple[Listing, list[Row]]:
            listing = cluster.all_jobs() if everyone else session.my_jobs(cluster)
            return listing, queue.folded(listing, unfolded)

        def done(result: tuple[Listing, list[Row]] | str) -> None:
            self._asking, self._asked = False, time.monotonic()
            if (cluster, everyone) != (self._cluster, self.everyone):
                self.tick()
                return
            self._due = self._asked + _EVERY
            if isinstance(result, str):
                session.note_trouble(result)
            else:
                session.trouble, self._seen_at = None, time.time()
                self.listing, self.everything = result
                self.rearrange()
            self.host.changed()

        self.host.background(work, done, done)

    def _start_over(self) -> None:
        self.everything, self._due, self._seen_at = (), 0, 0
        self.table.marks.clear()
        self.table.forget_widths()
        self.table.show((), 0)

    def moved(self) -> None:
        whose = "Everyone's" if self.everyone else "My"
        when = f"as of {format_moment(self._seen_at, '%H:%M:%S')}" if self._seen_at else ""
        self.status.say(
            [("", f"{whose} jobs  "), self.narrowing(), self.tally()], [("muted", when)]
        )
        self.table.empty_text = self._why_empty()
        if not self.table.rows:
            self.table.redraw()

    def _why_empty(self) -> str:
        if not self._seen_at:
            if trouble := self.host.session.trouble:
                return f"{trouble.why}\n\nL tries again; c switches cluster."
            return "Asking the scheduler…"
        if self.everything:
            return "No job matches the filter. Esc clears it."
        other = "" if self.everyone else " u shows everyone's."
        return f"No jobs in the queue.{other} 1 picks tests to run."

    def action_everyone(self) -> None:
        self.everyone = not self.everyone
        self._start_over()
        self.tick()

    def action_fold(self) -> None:
        if self.table.current is not None:
            family, listing = queue.family(self.key(self.table.current)), self.listing
            unfolded = self._unfolded = self._unfolded ^ {family}

            def done(rows: list[Row]) -> None:
                self.everything = rows
                self.rearrange()

            self.host.background(lambda: queue.folded(listing, unfolded), done)

    def _with_details(self, then: Callable[[QueueJob, Details], None]) -> None:
        if self.table.current is not None and (cluster := self._cluster):
            job = queue.members(self.listing, self.table.current)[0]
            self.host.background(lambda: cluster.details(job), lambda found: then(job, found))

    def action_details(self) -> None:
        self._with_details(self._show_details)

    def _show_details(self, job: QueueJob, details: Details) -> None:
        from hpcconsole.tui.dialogs import Reader

        why = self._cluster.explain(job.reason) if self._cluster and not job.nodes else ""
        lines = [("", details.text)]
        if why:
            lines.insert(0, ("warning", f"Waiting: {why}"))
        self.host.push_screen(Reader(f"Job {job.id}", lines))

    def action_open(self) -> None:
        row = self.table.current
        if row is None:
            return
        job = queue.members(self.listing, row)[0]
        is_array = isinstance(row, list) and len(row) > 1 and "+" not in job.id
        if is_array:
            self.action_fold()
        elif case := self._case_in(job):
            self.host.selection.case = case
            self.host.show("logs")
        else:
            self._with_details(self._show_output)

    def _case_in(self, job: QueueJob) -> CaseRun | None:
        """The open run's case that the job holds. Of several, one that has started."""
        if not (run := self.shown_run):
            return None
        holding = {token for token, each in run.allocations.items() if each.name == job.name}
        own_jobs = (
            own
            for own in run.jobs_out.values()
            if own.name == job.name or own.allocation in holding
        )
        steps = [step for own in own_jobs for step in own.steps()]
        if not steps:
            return None
        return min(
            steps, key=lambda step: (step.shown_job != job.id, not step.started)
        ).attempt.case

    def _show_output(self, job: QueueJob, details: Details) -> None:
        if details.stdout and self._cluster and job.user == self._cluster.user:
            self.host.selection.other_job = OtherJob(self._cluster, job, details)
            self.host.show("logs")
        else:
            self._show_details(job, details)

    def action_cancel(self) -> None:
        from hpcconsole.tui.dialogs import Confirm
        from hpcconsole.tui.run_actions import cancel_question

        cluster = self._cluster
        jobs = [job for row in self.chosen() for job in queue.members(self.listing, row)]
        if not (cluster and jobs):
            return
        if not (jobs := [job for job in jobs if job.user == cluster.user]):
            self.host.warn("Only your own jobs can be cancelled from here.")
            return

        def cancelled(_: None) -> None:
            self.table.marks.clear()
            self._due = time.monotonic() + 0.5

        def cancel() -> None:
            self.host.background(lambda: cluster.cancel_jobs(jobs), cancelled)

        names = [f"{job.id} {job.name}" for job in jobs]
        question = cancel_question("job", names, sum(map(queue.size, jobs)))
        self.host.push_screen(Confirm("Cancel", question), lambda yes: cancel() if yes else None)

    def action_copy(self) -> None:
        if rows := self.chosen():
            job = queue.members(self.listing, rows[0])[0]
            ids = ",".join(map(self.key, rows))
            self.host.offer_copy({"job id": ids, "nodes": job.nodes, "name": job.name})
