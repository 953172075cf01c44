"""Tests: pick cases, see what they would do, and run them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hpcconsole.base.errors import BadInput
from hpcconsole.tui import keys
from hpcconsole.tui.panes.lists import ListPane
from hpcconsole.tui.widgets.base import Piece
from hpcconsole.tui.widgets.detail import Detail
from hpcconsole.tui.widgets.table import Column

if TYPE_CHECKING:
    from hpcconsole.catalog.load import Catalog
    from hpcconsole.catalog.tests import Case
    from hpcconsole.tui.launching import Launch


class TestsPane(ListPane["Case"]):
    BINDINGS = keys.bindings(
        *keys.LISTS, "parameters", "sweep", "view", "details", "edit", "copy", "reload"
    )
    HINTS = (
        ("open", "run"),
        "check",
        "mark",
        "filter",
        "parameters",
        ("view", "script"),
        "sweep",
        "details",
    )
    COLUMNS = (Column("CASE", 0.45), Column("TAGS", 0.15), Column("DESCRIPTION"))
    NOUN = "case"

    def __init__(self) -> None:
        super().__init__()
        self.detail = Detail()
        self.launch: Launch | None = None
        self._catalog: Catalog | None = None
        self._bad_file: Path | None = None
        self.table.empty_text = "Reading the tests…"
        self._show_script = False
        self._described: object = None
        self._loading = self._loaded = False
        self._loaded_for: object = None

    def cells(self, row: Case) -> Sequence[Piece]:
        label = row.test.label
        return [("", row.id), ("muted", ",".join(label.tags)), ("", label.description)]

    def key(self, row: Case) -> str:
        return row.id

    @property
    def ready(self) -> bool:
        return self._loaded and super().ready

    def go_back(self) -> bool:
        if super().go_back():
            return True
        if not (self.launch and self.launch.typed.as_flags()):
            return False
        self.launch.reset()
        self.sync()
        return True

    def entered(self) -> None:
        if self._loading:
            self.sync()
        else:
            self.action_reload()

    def _site(self) -> object:
        """What the tests' `on` tables depend on. Only a connection knows the default partition."""
        session = self.host.session
        return session.client.cluster_name, session.cluster, self._cluster_keys()

    def _cluster_keys(self) -> str:
        return self.launch.typed.cluster_keys if self.launch else ""

    def sync(self) -> None:
        if self._loaded and self._catalog and self._site() != self._loaded_for:
            self._load(most_notes=0)
        self.moved()

    def action_reload(self) -> None:
        self._load(most_notes=3)

    def _load(self, most_notes: int) -> None:
        host, site = self.host, self._site()
        self._loading, self._loaded_for = True, site
        client, cluster = host.session.client, host.session.cluster
        if self.launch and self._cluster_keys():
            client, cluster = self.launch.client(), None

        def work() -> tuple[Catalog, list[Case], Launch]:
            from hpcconsole.tui.catalog_view import offered
            from hpcconsole.tui.launching import Launch

            self._bad_file = None
            try:
                catalog = client.catalog(most_notes, offline=True, connection=cluster)
            except BadInput as error:
                self._bad_file = error.path
                raise
            return catalog, offered(catalog), self.launch or Launch(host)

        def done(result: tuple[Catalog, list[Case], Launch]) -> None:
            if site != self._loaded_for:
                return
            self._catalog, self.everything, launch = result
            self.launch = self.launch or launch
            self.table.empty_text = "No case matches the filter. Esc clears it."
            self._described, self._loaded = None, True
            self.rearrange()
            self.sync()

        def failed(why: str) -> None:
            self._catalog, self.everything, self._loaded = None, (), True
            self.table.empty_text = f"{why}\n\nE opens the file; Ctrl+R reads it again."
            self.rearrange()

        host.background(work, done, failed)

    def moved(self) -> None:
        flags = self.launch.typed.as_flags() if self.launch else ""
        if flags:
            left = [self.narrowing(), self.tally(), ("warning", f"  next run: {flags}")]
            self.status.say(left, [("muted", "Esc resets")])
        else:
            self.status.say([self.narrowing(), self.tally()])
        case, cluster = self.table.current, self.host.session.cluster
        subject = (case and case.id, flags, self._show_script, self._show_script and cluster)
        if subject != self._described:
            self._described = subject
            self._describe(case)

    def _describe(self, case: Case | None) -> None:
        detail, subject = self.detail, self._described
        assert detail
        if not (case and self.launch):
            detail.say([])
            return
        if not self._show_script:
            from hpcconsole.tui.catalog_view import definition

            detail.say([("key", case.id), *definition(case.test)])
            return
        heading = ("key", f"The job script of {case.id}")
        detail.say([heading, ("muted", "Waiting for the cluster…")])

        def show(text: str) -> None:
            if subject == self._described:
                detail.say([heading, ("log", text)])

        if cluster := self.host.session.cluster:
            self.launch.preview(case, cluster, show)

    def action_view(self) -> None:
        self._show_script = not self._show_script
        self.moved()

    def action_open(self) -> None:
        if self.launch and self._catalog and (cases := self.chosen()):
            self.launch.start(self._catalog, cases, self._started)

    def _started(self) -> None:
        self.table.marks.clear()
        self.table.redraw()
        self.sync()

    def action_parameters(self) -> None:
        if self.launch:
            self.launch.ask(self.chosen(), self.sync)

    def action_sweep(self) -> None:
        if self.launch:
            self.launch.next_sweep()
            self.moved()

    def action_copy(self) -> None:
        if cases := self.chosen():
            ids = " ".join(case.id for case in cases)
            self.host.offer_copy({"case": ids, "file": str(cases[0].test.source)})

    def action_edit(self) -> None:
        from hpcconsole.tui.editing import edit

        if case := self.table.current:
            edit(self.host, case.test.name, case.test.source, case.test.table)
        elif self._bad_file:
            edit(self.host, "", self._bad_file, {})
        self.action_reload()
