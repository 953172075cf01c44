"""Results: the run's cases as they go, and why each stands as it does."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hpcconsole.base import hostlist
from hpcconsole.base.text import count
from hpcconsole.base.units import format_duration
from hpcconsole.diagnosis.status import BAD, LIVE, Status
from hpcconsole.reports import reasons, standing, summary
from hpcconsole.reports.findings import overview
from hpcconsole.reports.reproduce import Commands
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run
from hpcconsole.tui import exporting, keys, run_actions
from hpcconsole.tui.panes.lists import ListPane
from hpcconsole.tui.widgets.base import Piece, progress_bar
from hpcconsole.tui.widgets.detail import Detail
from hpcconsole.tui.widgets.table import Column


class ResultsPane(ListPane[CaseRun]):
    BINDINGS = keys.bindings(
        *keys.LISTS,
        "rerun",
        "rerun_failed",
        "rerun_with",
        "failures",
        "cancel",
        "export",
        "details",
        "edit",
        "copy",
    )
    HINTS = (
        ("open", "logs"),
        "rerun",
        ("rerun_failed", "failed"),
        "cancel",
        "export",
        "details",
        "failures",
    )
    COLUMNS = (
        Column("STATUS"),
        Column("CASE", 0.36),
        Column("NODES", 0.14),
        Column("TIME", right=True),
        Column("REASON OR RESULT"),
    )
    NOUN = "case"

    def __init__(self) -> None:
        super().__init__()
        self.detail = Detail()
        self.only_failures = False
        self._run: Run | None = None

    def cells(self, row: CaseRun) -> Sequence[Piece]:
        last = row.last
        status = standing.shown(self._run, last).status if self._run else row.status
        remark = summary.remark(row)
        if status in LIVE and last.current.name:
            remark = f"stage {last.current.name}  {remark}"
        tone = "" if status in BAD else "muted"
        nodes = hostlist.fold(last.nodes) if len(last.nodes) < 200 else f"{len(last.nodes)} nodes"
        return [
            (status, f"{status} #{last.number}" if last.number > 1 else str(status)),
            ("muted" if row.retest else "", row.id),
            ("muted", nodes),
            ("muted", self._time_taken(row)),
            ("warning" if last.mark else tone, remark),
        ]

    def _time_taken(self, case: CaseRun) -> str:
        seconds, step = case.last.duration, case.last.current
        if case.status is Status.RUNNING and step.started and not step.exit:
            seconds = max(0, round((seconds or 0) + self.host.now() - step.started))
        return "" if seconds is None else format_duration(seconds)

    def key(self, row: CaseRun) -> int:
        return row.index

    def searchable(self, row: CaseRun) -> str:
        return f"{row.status} {row.id} {' '.join(row.last.nodes)} {reasons.note(row)}"

    def sort_key(self, column: int) -> Callable[[CaseRun], Any]:
        order = [Status.FAILED, Status.ERROR, *Status]
        sort_keys: list[Callable[[CaseRun], Any]] = [
            lambda case: order.index(case.status),
            lambda case: hostlist.natural(case.id),
            lambda case: hostlist.natural(",".join(case.last.nodes)),
            lambda case: case.last.duration or 0,
            reasons.note,
        ]
        return sort_keys[column]

    def tally(self) -> Piece:
        """Retests are rows, but no count of cases takes them in."""
        run, shown = self._run, len(self.table.rows)
        if not (run and (retests := standing.retests(run))):
            return super().tally()
        text = f"{count(run.counts.total(), 'case')}, {count(retests, 'retest')}"
        return "muted", text if shown == len(run.cases) else f"{shown:,} of {text}"

    def is_narrowed(self) -> bool:
        return self.only_failures

    def narrowed(self, rows: Sequence[CaseRun]) -> Sequence[CaseRun]:
        return [case for case in rows if case.status in BAD] if self.only_failures else rows

    def sync(self) -> None:
        run = self.shown_run
        if run is not self._run:
            self._run, self.filter_text, self.only_failures = run, "", False
            self.table.marks.clear()
            self.table.forget_widths()
            self.table.show((), 0)
        self.everything = run.cases if run else ()
        self.rearrange()

    def entered(self) -> None:
        self.sync()
        case = self.host.selection.case
        if case and case is not self.table.current and case in self.table.rows:
            self.table.go(self.table.rows.index(case))

    def tick(self) -> None:
        if self._run and self._run.live:
            self.table.redraw()

    def moved(self) -> None:
        run, case, selection = self._run, self.table.current, self.host.selection
        assert self.detail
        if self.display and case:
            selection.case = case
        selection.marked_cases = self.table.marks
        if not run:
            self.table.empty_text = selection.why_no_run
            self.status.say([])
            return
        if self.filter_text:
            self.table.empty_text = "No case matches the filter. Esc clears it."
        else:
            self.table.empty_text = "No case has failed. F shows them all again."
        progress = _progress(run)
        if self.only_failures:
            progress.append(("key", "failures only  "))
        self.status.say([*progress, self.narrowing()], [self.tally()])
        lines = [("key", case.id), *summary.account(run, case, case.last)] if case else []
        if run.diagnosis:
            so_far = "" if run.finished else "So far, "
            tone = "muted" if standing.passed(run) else "warning"
            lines.append(
                (tone, f"{so_far}{overview.headline(run.diagnosis)} Nodes has the details.")
            )
        self.detail.say(lines)

    def action_open(self) -> None:
        if self.table.current:
            self.host.show("logs")

    def action_failures(self) -> None:
        self.only_failures = not self.only_failures
        self.rearrange()

    def action_rerun(self) -> None:
        run_actions.rerun(self.host, self.chosen(), self._clear_marks)

    def action_rerun_with(self) -> None:
        run_actions.rerun_with(self.host, self.chosen(), self._clear_marks)

    def _clear_marks(self) -> None:
        self.table.marks.clear()
        self.action_move(0)

    def action_rerun_failed(self) -> None:
        run_actions.rerun(self.host, None)

    def action_cancel(self) -> None:
        run_actions.cancel(self.host, self.chosen())

    def action_export(self) -> None:
        if self._run:
            exporting.export(self.host, self._run.id)

    def action_edit(self) -> None:
        from hpcconsole.tui.editing import edit

        if (case := self.table.current) and (definition := case.last.definition).source:
            edit(self.host, definition.name, Path(definition.source), definition.table)
            self.host.tests_changed()

    def action_copy(self) -> None:
        run, cases = self._run, self.chosen()
        if run and cases:
            last = cases[0].last
            log = f"{run.remote}/{last.current.log_name('stdout')}"
            choices = {
                "job id": ",".join(dict.fromkeys(case.last.job_id for case in cases)),
                "nodes": hostlist.fold(node for case in cases for node in case.last.nodes),
                "case": " ".join(case.id for case in cases),
                "log": log if last.started else "",
                "command": Commands(run).for_case(cases[0]),
                "run": run.id,
            }
            self.host.offer_copy(choices)


def _progress(run: Run) -> list[Piece]:
    """A bar while the run goes on, and its counts."""
    pieces: list[Piece] = []
    if run.live:
        pieces += progress_bar(*standing.progress(run))
    pieces += [(each, f"{run.counts[each]:,} {each}  ") for each in Status if run.counts[each]]
    if left := standing.left_to_do(run):
        pieces.append(("running", f"{left}  "))
    elif run.diagnosis and run.diagnosis.findings:
        pieces.append(("bad", f"{count(len(run.diagnosis.findings), 'finding')}  "))
    return pieces
