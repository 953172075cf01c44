"""Logs: a case's output, or another job's, live."""

from hpcconsole.base.text import count
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports import reasons
from hpcconsole.store import logs
from hpcconsole.store.model import Attempt
from hpcconsole.tui import keys, run_actions
from hpcconsole.tui.panes.base import Pane
from hpcconsole.tui.widgets.base import Piece
from hpcconsole.tui.widgets.eliding import elided
from hpcconsole.tui.widgets.logview import LogView


class LogsPane(Pane):
    BINDINGS = keys.bindings(
        *keys.MOVES,
        *("follow", "stream", "filter", "next(1)", "next(-1)", "view", "copy"),
        *("case(1)", "case(-1)", "attempt(-1)", "attempt(1)", "rerun", "rerun_failed"),
        *("rerun_with", "cancel"),
    )
    HINTS = (
        "follow",
        "stream",
        ("filter", "search"),
        "next(1)",
        "case(1)",
        ("attempt(-1)", "earlier"),
    )

    def __init__(self) -> None:
        super().__init__()
        self.main = self.view = LogView()
        self.stream = "stdout"
        self._stage: int | None = None
        self._back = 0
        """How many attempts before the last."""
        self._subject: object = None
        self._opened: object = None
        self._path = ""

    @property
    def attempt(self) -> Attempt | None:
        selection = self.host.selection
        if selection.other_job or not selection.case:
            return None
        attempts = selection.case.attempts
        return attempts[max(len(attempts) - 1 - self._back, 0)]

    def sync(self) -> None:
        selection = self.host.selection
        subject = selection.other_job or selection.case
        if subject is not self._subject:
            self._subject, self._stage, self._back = subject, None, 0
            self._prefer_what_has_output()
        if (wanted := (subject, self.attempt, self.stream, self._stage)) != self._opened:
            self._opened = wanted
            self.view.open(self._source())
        self.on_log_view_changed()

    def _prefer_what_has_output(self) -> None:
        attempt = self.attempt
        kept = {stream for step in attempt.steps for stream in step.logs} if attempt else ()
        self.stream = "stderr" if kept == {"stderr"} else "stdout"

    def _source(self) -> logs.Log | None:
        selection, attempt, run = self.host.selection, self.attempt, self.shown_run
        if other := selection.other_job:
            log = other.cluster.job_log(other.details, self.stream)
            self._path = log.path
            return log
        if not (attempt and run and selection.handle):
            return None
        step = attempt.current if self._stage is None else attempt.steps[self._stage]
        self._path = f"{run.remote}/{step.log_name(self.stream)}"
        return selection.handle.log(run, attempt, self.stream, self._stage)

    def tick(self) -> None:
        self.view.poll()

    def on_log_view_changed(self) -> None:
        self.view.empty_text = self._why_empty()
        position = self._position()
        room = self.size.width - len(" stdout   ") - sum(len(text) for _, text in position) - 1
        if title := self._title(room):
            self.status.say([("", f"{self.stream}  "), *title], position)
        else:
            self.status.say([])
        if not self.view.window.size:
            self.view.refresh()

    def _why_empty(self) -> str:
        attempt = self.attempt
        if self.host.selection.other_job:
            return logs.NOT_THERE_YET.format(path=self._path)
        if not attempt:
            return self.host.selection.why_no_run
        if not attempt.started and attempt.status is not Status.RUNNING:
            return f"No output: the case is {attempt.shown.status}. {reasons.reason(attempt.shown)}"
        return f"Nothing on {self.stream}. o shows the other stream."

    def _title(self, room: int) -> list[Piece]:
        if other := self.host.selection.other_job:
            return [("key", f"job {other.job.id} "), ("", other.job.name)]
        if not (attempt := self.attempt):
            return []
        case, stages, status = attempt.case, attempt.definition.stages, attempt.shown.status
        title: list[Piece] = [(status, f"{status} ")]
        if len(case.attempts) > 1:
            title.append(("", f"  attempt {attempt.number}/{len(case.attempts)}"))
        if self._stage is not None:
            title.append(("", f"  {stages[self._stage]}"))
        elif stages:
            title.append(("", "  all stages (v)"))
        cases = self.shown_run.cases if self.shown_run else []
        others = (each.id for each in cases[max(case.index - 20, 0) : case.index + 20])
        room -= sum(len(text) for _, text in title)
        title.insert(1, ("key", elided((case.id, *others), max(room, 20))[0].rstrip()))
        return title

    def _position(self) -> list[Piece]:
        view, size = self.view, self.view.window.size
        pieces = []
        if view.needle:
            pieces.append(("warning", f"/{view.needle[:20]}  "))
        if state := view.failure or view.activity or view.tally:
            pieces.append(("warning", f"{state}  "))
        where = "following" if view.following else f"{100 * view.top // max(size, 1)}%"
        if view.needle and self.size.width < 100:
            return [*pieces, ("muted", where)]
        return [*pieces, ("muted", f"{count(size, 'byte')}, {where}")]

    def filtered(self, *, final: bool) -> None:
        if final:
            self.view.find(1, self.filter_text)

    def action_move(self, rows: int) -> None:
        self.view.scroll_rows(rows)

    def action_page(self, pages: int) -> None:
        self.view.scroll_rows(pages * max(self.view.size.height - 1, 1))

    def action_top(self) -> None:
        self.view.jump(0)

    def action_bottom(self) -> None:
        self.view.jump(None)

    def action_follow(self) -> None:
        self.view.jump(self.view.top if self.view.following else None)

    def action_next(self, direction: int) -> None:
        self.view.find(direction)

    def action_stream(self) -> None:
        self.stream = "stderr" if self.stream == "stdout" else "stdout"
        self.sync()

    def action_view(self) -> None:
        if self.attempt and (stages := len(self.attempt.definition.stages)):
            following = 0 if self._stage is None else self._stage + 1
            self._stage = following if following < stages else None
            self.sync()

    def action_attempt(self, step: int) -> None:
        if self.attempt:
            self._back = max(0, min(self._back - step, len(self.attempt.case.attempts) - 1))
            self._stage = None
            self.sync()

    def action_case(self, step: int) -> None:
        self.host.selection.step_case(step)
        self.sync()

    def action_rerun(self) -> None:
        if self.attempt:
            self._back, self._stage = 0, None
            run_actions.rerun(self.host, [self.attempt.case])

    def action_rerun_with(self) -> None:
        if self.attempt:
            self._back, self._stage = 0, None
            run_actions.rerun_with(self.host, [self.attempt.case])

    def action_rerun_failed(self) -> None:
        run_actions.rerun(self.host, None)

    def action_cancel(self) -> None:
        if self.attempt:
            run_actions.cancel(self.host, [self.attempt.case])

    def action_copy(self) -> None:
        self.host.offer_copy({"log": self._path})
