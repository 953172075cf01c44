"""Logs: a case's output, or another job's, live."""

from hpcconsole.base.text import count
from hpcconsole.diagnosis.status import Status
from hpcconsole.store import logs
from hpcconsole.store.model import Attempt
from hpcconsole.tui import keys, runactions
from hpcconsole.tui.panes.base import Pane
from hpcconsole.tui.widgets.base import Piece
from hpcconsole.tui.widgets.logview import LogView


class LogsPane(Pane):
    BINDINGS = keys.bindings(
        *keys.MOVES,
        *("follow", "stream", "filter", "next(1)", "next(-1)", "view", "copy"),
        *("case(1)", "case(-1)", "attempt(-1)", "attempt(1)", "rerun", "rerun_failed", "cancel"),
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
        self._subject: object = None
        self._opened: object = None
        self._path = ""

    @property
    def attempt(self) -> Attempt | None:
        case = None if self.host.job_log else self.host.case
        return case.attempts[max(len(case.attempts) - 1 - self._back, 0)] if case else None

    def sync(self) -> None:
        host = self.host
        if (subject := host.job_log or host.case) is not self._subject:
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
        host, attempt, session = self.host, self.attempt, self.host.session
        if host.job_log:
            details = host.job_log[1]
            self._path = (
                details.stdout if self.stream == "stdout" else details.stderr or details.stdout
            )
            return logs.FileLog(lambda: session.connect().shell, self._path)
        if not (attempt and host.stored):
            return None
        run = host.stored.run
        step = attempt.current if self._stage is None else attempt.steps[self._stage]
        self._path = f"{run.remote}/{step.log_name(self.stream)}"
        return logs.of_attempt(
            host.stored.folder,
            run,
            attempt,
            self.stream,
            lambda: session.shell_for(run),
            self._stage,
        )

    def tick(self) -> None:
        self.view.poll()

    def on_log_view_changed(self) -> None:
        view, attempt = self.view, self.attempt
        left: list[Piece] = []
        view.empty_text = f"Nothing on {self.stream}. o shows the other stream."
        if self.host.job_log:
            view.empty_text = logs.NOT_THERE_YET.format(path=self._path)
            left = [("key", f"job {self.host.job_log[0].id} "), ("", self.host.job_log[0].name)]
        elif attempt:
            case, stages = attempt.case, attempt.definition.stages
            status = attempt.shown.status
            words = [f"attempt {attempt.number}/{len(case.attempts)}" * (len(case.attempts) > 1)]
            words.append(
                "all stages (v)" * bool(stages) if self._stage is None else stages[self._stage]
            )
            left = [
                (status, f"{status} "),
                ("key", case.id),
                ("", "".join(f"  {w}" for w in words if w)),
            ]
            if not attempt.started and attempt.status is not Status.RUNNING:
                view.empty_text = f"No output: the case is {status}. {attempt.reason}"
        else:
            view.empty_text = self.host.no_run
        window = view.window
        where = "following" if view.following else f"{100 * view.top // max(window.size, 1)}%"
        searched = f"/{view.needle}  " * bool(view.needle) + f"{view.activity}  " * bool(
            view.activity
        )
        right = [("warning", searched), ("muted", f"{count(window.size, 'byte')}, {where}")]
        self.status.say([("", f"{self.stream}  "), *left] * bool(left), right * bool(left))
        if not window.size:
            view.refresh()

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
        self.host.step_case(step)

    def action_rerun(self) -> None:
        if self.attempt:
            self._back, self._stage = 0, None
            runactions.rerun(self.host, [self.attempt.case])

    def action_rerun_failed(self) -> None:
        runactions.rerun(self.host, None)

    def action_cancel(self) -> None:
        if self.attempt:
            runactions.cancel(self.host, [self.attempt.case])

    def action_copy(self) -> None:
        self.host.offer_copy({"log": self._path})
