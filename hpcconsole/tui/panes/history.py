"""History: earlier runs, to open, name and compare."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from hpcconsole.api import Client
from hpcconsole.api.runs import Summary
from hpcconsole.base.errors import BadInput
from hpcconsole.base.units import format_moment
from hpcconsole.diagnosis.status import BAD
from hpcconsole.reports.outcome import outcome
from hpcconsole.store.state import Run
from hpcconsole.tui import exporting, keys
from hpcconsole.tui.dialogs import Form, Reader
from hpcconsole.tui.panes.lists import ListPane
from hpcconsole.tui.widgets.base import Piece
from hpcconsole.tui.widgets.table import Column

_MOST_CHANGES = 1000


class HistoryPane(ListPane[Summary]):
    BINDINGS = keys.bindings(
        *keys.LISTS, "compare", "baseline", "name", "export", "import", "everyone", "copy", "reload"
    )
    HINTS = ("open", "compare", "baseline", "name", ("mark", "overlay in 5"), "export")
    COLUMNS = (Column("STARTED"), Column("CLUSTER", 0.16), Column("RESULT", 0.4), Column("TESTS"))
    NOUN = "run"

    def __init__(self) -> None:
        super().__init__()
        self.table.empty_text = "Reading the runs…"
        self._stored: Sequence[Summary] = ()
        self._every_cluster = False

    def cells(self, row: Summary) -> Sequence[Piece]:
        return [
            ("", format_moment(row.created)),
            ("muted", row.place),
            (_tone(row), outcome(row)),
            ("key" if row.name or row.baseline else "", row.caption),
        ]

    def key(self, row: Summary) -> str:
        return row.id

    def searchable(self, row: Summary) -> str:
        return f"{super().searchable(row)} {row.id} {' '.join(row.tests)}"

    def sort_key(self, column: int) -> Callable[[Summary], Any]:
        return self.key if column == 0 else super().sort_key(column)

    def entered(self) -> None:
        self.action_reload()

    def sync(self) -> None:
        """The run on show changes faster than its summary is saved."""
        run, summaries = self.shown_run, self._stored
        if run:
            summaries = [_live(each, run) if each.id == run.id else each for each in summaries]
        names = self.host.session.cluster_names()
        listed = summaries
        if not self._every_cluster and any(each.cluster in names for each in summaries):
            open_id = run.id if run else ""
            listed = [
                each
                for each in summaries
                if each.cluster in names or each.id == open_id or not _has_a_cluster(each)
            ]
        self.everything = listed
        self.rearrange()

    def action_reload(self) -> None:
        def done(summaries: list[Summary]) -> None:
            self._stored = summaries
            filtered = "No run matches the filter. Esc clears it."
            self.table.empty_text = filtered if summaries else self.host.selection.why_no_run
            self.sync()

        def failed(why: str) -> None:
            self._stored, self.table.empty_text = (), why
            self.sync()

        self.host.background(self.host.session.client.all_runs.summaries, done, failed)

    def moved(self) -> None:
        self.host.selection.marked_runs = set(map(str, self.table.marks))
        current = self.table.current
        left = [self.narrowing(), self.tally()]
        if others := len(self._stored) - len(self.everything):
            left += [
                ("muted", "; "),
                ("key", "u"),
                ("muted", f" adds {others:,} of other clusters"),
            ]
        elif self._every_cluster:
            left.append(("muted", " of every cluster"))
        self.status.say(left, [("muted", current.id if current else "")])

    def action_everyone(self) -> None:
        self._every_cluster = not self._every_cluster
        self.sync()

    def action_import(self) -> None:
        from hpcconsole.tui import importing

        importing.ask(self.host)

    def action_open(self) -> None:
        if self.table.current:
            self.host.open_run(self.table.current.id, lambda: self.host.show("results"))

    def action_export(self) -> None:
        if self.table.current:
            exporting.export(self.host, self.table.current.id)

    def action_copy(self) -> None:
        if run := self.table.current:
            folder = self.host.session.handle(run.id).folder
            self.host.offer_copy({"run": run.id, "folder": str(folder)})

    def _label(self, run: Summary, **labels: Any) -> None:
        runs = self.host.session.client.all_runs
        self.host.background(lambda: runs.label(run.id, **labels), lambda _: self.action_reload())

    def action_baseline(self) -> None:
        if run := self.table.current:
            self._label(run, baseline=not run.baseline)

    def action_name(self) -> None:
        if run := self.table.current:
            form = Form(f"Name run {run.id}", {"Name": (run.name, "such as before-upgrade")})
            self.host.push_screen(
                form, lambda typed: self._label(run, name=typed[0].strip()) if typed else None
            )

    def action_compare(self) -> None:
        current = self.table.current
        ids = sorted({run.id for run in self.chosen()})
        if current and len(ids) == 1:
            ids = sorted({*ids, current.id})
        if ids:
            client = self.host.session.client
            self.host.background(
                lambda: _compared(client, ids),
                lambda lines: self.host.push_screen(Reader("What changed", lines)),
            )


def _has_a_cluster(run: Summary) -> bool:
    """Imported outputs have none, nor has a run that cannot be read."""
    return run.backend not in ("", "import")


def _tone(run: Summary) -> str:
    if not run.finished:
        return "running"
    if run.passed:
        return "good"
    return "bad" if run.findings or any(run.counts.get(status) for status in BAD) else "warning"


def _live(stored: Summary, run: Run) -> Summary:
    """The run as it stands now, with its stored labels."""
    return replace(
        Summary.of(run),
        name=stored.name,
        baseline=stored.baseline,
        labels_damaged=stored.labels_damaged,
    )


def _compared(client: Client, ids: list[str]) -> list[Piece]:
    if len(ids) > 2:
        raise BadInput("Mark two runs to compare, not more.")
    runs = client.all_runs
    comparison = runs.compare(ids[0] if len(ids) == 2 else runs.yardstick_for(ids[0]), ids[-1])
    lines = [("", line) for line in comparison.conclusions()] + [("", "")]
    rows = comparison.rows()
    lines += [(row.tone, row.line) for row in rows[:_MOST_CHANGES]]
    if len(rows) > _MOST_CHANGES:
        lines.append(("muted", "… `hpcconsole compare` lists them all."))
    return lines
