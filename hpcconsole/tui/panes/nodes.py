"""Nodes: where a check's answer is read. It keeps its views up to date, and hands them the keys."""

from collections.abc import Iterable, Sequence
from typing import Any

from textual.containers import Container
from textual.widget import Widget

from hpcconsole.base import hostlist
from hpcconsole.reports import standing
from hpcconsole.reports.findings import of_run
from hpcconsole.store.state import Run
from hpcconsole.tui import exporting, keys, nodereader, run_actions
from hpcconsole.tui.nodes.cases import CasesView
from hpcconsole.tui.nodes.findings import FindingsView
from hpcconsole.tui.nodes.heading import ViewNames
from hpcconsole.tui.nodes.maps import MapView, SchedulerView
from hpcconsole.tui.nodes.metrics import MetricsView
from hpcconsole.tui.nodes.survey import Figures, Verdicts, figures_of, verdicts_of
from hpcconsole.tui.nodes.switches import SwitchesView
from hpcconsole.tui.nodes.table import TableView
from hpcconsole.tui.nodes.view import Given, Picked, View
from hpcconsole.tui.panes.base import Pane
from hpcconsole.tui.panes.latest import Latest
from hpcconsole.tui.widgets.base import Paragraph, Piece, progress_bar

_READER_MARGINS = 8
_FAR = 10**9


class NodesPane(Pane):
    BINDINGS = keys.bindings(
        *keys.LISTS,
        *("aside(-1)", "aside(1)", "view", "metric", "next(1)", "next(-1)"),
        *("retest", "details", "facts", "export", "copy", "reload"),
    )

    def __init__(self) -> None:
        super().__init__()
        self.picked = picked = Picked()
        self.findings, self.table = FindingsView(picked), TableView(picked)
        self.map, self.metrics = MapView(picked), MetricsView(picked)
        self.switches, self.scheduler = SwitchesView(picked), SchedulerView(picked)
        self.cases = CasesView(picked)
        self._path: list[tuple[View[Any], str]] = [(self.scheduler, "")]
        """The views that Enter has led through, each with the filter that it had."""
        self._headline, self._names = Paragraph(), ViewNames(self._pick_view)
        self.main = Container(
            self.findings,
            self.table,
            self.map,
            self.metrics,
            self.switches,
            self.scheduler,
            self.cases,
        )
        self._run: Run | None = None
        self._verdicts = Verdicts()
        self._figures: Figures | None = None
        self._judging, self._figuring, self._arranging = Latest(self), Latest(self), Latest(self)

    def compose(self) -> Iterable[Widget]:
        yield from (self._headline, self._names, self.main)

    @property
    def view(self) -> View[Any]:
        return self._path[-1][0]

    def hints(self) -> Sequence[str | tuple[str, str]]:
        return self.view.HINTS

    def _views(self) -> list[View[Any]]:
        """Those that the run has anything for."""
        if not (run := self._run):
            return [self.scheduler]
        views: list[View[Any]] = [self.findings] if run.hardware else []
        views += [self.table, self.map, self.metrics]
        if run.topology.switches and (self._figures is None or self._figures.grids):
            views.append(self.switches)
        return [*views, self.scheduler]

    def _wanted(self) -> object:
        return self._run, self.view, self.view.options(), self.filter_text

    @property
    def ready(self) -> bool:
        """Keys wait for the rows that they are meant for, but not for figures that take long."""
        return super().ready and self._arranging.done_for == self._wanted()

    def sync(self) -> None:
        if not self.display:
            return
        if (run := self.shown_run) is not self._run:
            self._start_over(run)
        if run:
            self._survey(run)
        if self.view is self.scheduler:
            self.scheduler.poll()
        if not run or self._judging.done_for is run:
            self._arrange()
        self._draw_heading()
        self.host.pane_is_ready()

    def tick(self) -> None:
        self.sync()

    def _start_over(self, run: Run | None) -> None:
        self._run, self._verdicts, self._figures = run, Verdicts(), None
        self.picked.marks.clear()
        self._go_to(self.findings if run and run.hardware else self.scheduler)

    def _survey(self, run: Run) -> None:
        def judged(verdicts: Verdicts) -> None:
            if run is self._run:
                self._verdicts = verdicts

        def figured(figures: Figures) -> None:
            if run is self._run:
                self._figures = figures

        self._judging.ask(run, run.version, lambda: verdicts_of(run), judged)
        if self._arranging.done_for and self._judging.done_for is run:
            self._figuring.ask(run, run.version, lambda: figures_of(run), figured)

    def _arrange(self) -> None:
        view, wanted = self.view, self._wanted()
        matches = self.matcher() if self.filter_text.strip() else None
        given = Given(self._run, self._verdicts, self._figures, matches)
        afresh = wanted != self._arranging.done_for

        def done(shown: object) -> None:
            if wanted == self._wanted():
                view.show(shown, afresh=afresh)

        self._arranging.ask(
            wanted, (given.verdicts, given.figures), lambda: view.prepare(given), done
        )

    def _draw_heading(self) -> None:
        self._headline.say(self._verdicts.headline)
        for view in self.main.children:
            if view.display != (view is self.view):
                view.display = view is self.view
        right: list[Piece] = []
        if self.filter_text:
            right.append(("key", f"/{self.filter_text}  "))
        if self.picked.marks:
            right.append(("key", f"{len(self.picked.marks):,} marked  "))
        if self._run and self._run.live and not right:
            if self._run.round:
                right.append(("primary", f"round {self._run.round:,} "))
            right += progress_bar(*standing.progress(self._run))
        if len(self._path) == 1:
            self._names.offer([view.NAME for view in self._views()], self.view.NAME, right)
        else:
            self._names.trace([self._name_of(view) for view, _ in self._path], right)
        self.host.show_hints()

    def _name_of(self, view: View[Any]) -> str:
        if view is self.cases:
            return self.cases.of.title
        return self.table.only.title if view is self.table and self.table.only else view.NAME

    def _go_to(self, view: View[Any]) -> None:
        self._path, self.table.only, self.filter_text = [(view, "")], None, ""

    def _pick_view(self, index: int) -> None:
        views = self._views()
        self._go_to(views[index % len(views)])
        self.sync()

    def go_back(self) -> bool:
        if super().go_back():
            return True
        if len(self._path) > 1:
            if self._path.pop()[0] is self.table:
                self.table.only = None
            self.filter_text = self._path[-1][1]
        elif self.picked.marks:
            self.picked.marks.clear()
            self.view.redraw()
        else:
            return False
        self.sync()
        return True

    def on_view_outdated(self) -> None:
        self.sync()

    def action_open(self) -> None:
        if self.view is self.cases:
            if case := self.cases.case:
                self.host.selection.case = case
                self.host.show("logs")
            return
        if not (subject := self.view.subject()):
            return
        self._path[-1], self.filter_text = (self.view, self.filter_text), ""
        if len(subject.nodes) > 1:
            self.table.narrow_to(subject, self._figures.table.tests if self._figures else ())
            self._path.append((self.table, ""))
        else:
            self.cases.open(subject)
            self._path.append((self.cases, ""))
        self.sync()

    on_table_opened = on_node_map_opened = on_entry_list_opened = on_grid_widget_opened = (
        action_open
    )

    def action_view(self) -> None:
        views, first = self._views(), self._path[0][0]
        self._pick_view(views.index(first) + 1 if first in views else 0)

    def action_metric(self) -> None:
        if not self.view.next_metric() and self._run:
            self._go_to(self.metrics)
        self.sync()

    def action_move(self, rows: int) -> None:
        self.view.move(rows)

    def action_page(self, pages: int) -> None:
        self.view.move(pages * max(self.view.size.height // 2, 1))

    def action_top(self) -> None:
        self.view.move(-_FAR)

    def action_bottom(self) -> None:
        self.view.move(_FAR)

    def action_aside(self, steps: int) -> None:
        self.view.aside(steps)

    def action_next(self, direction: int) -> None:
        self.view.next_trouble(direction)

    def action_sort(self) -> None:
        self.view.sort(reverse=False)
        self.sync()

    def action_reverse(self) -> None:
        self.view.sort(reverse=True)
        self.sync()

    def action_mark(self) -> None:
        self._toggle(self.view.nodes_here())
        self.view.after_marking()

    def action_mark_all(self) -> None:
        self._toggle(self.view.nodes_shown())

    def _toggle(self, nodes: Sequence[str]) -> None:
        marks = self.picked.marks
        if marks.issuperset(nodes):
            marks.difference_update(nodes)
        else:
            marks.update(nodes)
        self.view.redraw()
        self._draw_heading()

    def marked_nodes(self) -> list[str]:
        return list(map(str, self.picked.marks))

    def action_retest(self) -> None:
        def started() -> None:
            self.picked.marks.clear()
            self.view.redraw()

        run_actions.retest(self.host, self.marked_nodes() or self.view.nodes_here(), started)

    def action_reload(self) -> None:
        self.scheduler.reload()
        self.sync()

    def action_export(self) -> None:
        if self._run:
            exporting.export(self.host, self._run.id)

    def action_copy(self) -> None:
        run, here = self._run, self.marked_nodes() or self.view.nodes_here()
        choices = {"node" if len(here) == 1 else "nodes": hostlist.fold(here)}
        choices["all shown"] = hostlist.fold(self.view.nodes_shown())
        if run:
            choices["bad nodes"] = hostlist.fold(of_run.bad_nodes(run))
            choices["drain command"] = of_run.drain_command(run)
        self.host.offer_copy(choices)

    def action_facts(self) -> None:
        from hpcconsole.tui.factreader import open_facts

        open_facts(self.host, self._run, self.size.width - _READER_MARGINS)

    def action_details(self) -> None:
        nodes = self.view.nodes_here()
        if self.view is not self.findings and len(nodes) == 1:
            nodereader.open_node(self.host, self._run, nodes[0])
        else:
            nodereader.open_findings(self.host, self._run, self.size.width - _READER_MARGINS)
