"""From the Tests screen to a run: parameters, options, consent."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import tomli_w

from hpcconsole.api.options import RUN_OPTIONS, as_flags, parse_fields
from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import count
from hpcconsole.catalog import select
from hpcconsole.catalog.load import BUILTIN, Catalog
from hpcconsole.catalog.tests import Case
from hpcconsole.engine import create
from hpcconsole.store import folders
from hpcconsole.store.model import Options
from hpcconsole.tui.dialogs import Form
from hpcconsole.tui.widgets.base import Piece

if TYPE_CHECKING:
    from hpcconsole.backends.cluster import Cluster
    from hpcconsole.tui.app import Console


def offered(catalog: Catalog) -> list[Case]:
    """The user's own tests first, then the smoke tests, and admin tests last."""

    def rank(name: str) -> tuple[bool, ...]:
        test = catalog.tests[name]
        builtin = test.source.is_relative_to(BUILTIN)
        families = (not name.startswith(family) for family in ("smoke.", "osu."))
        return (
            name not in catalog.given,
            builtin,
            test.first.admin,
            *(builtin and f for f in families),
        )

    names = sorted(catalog.tests, key=rank)
    return [case for name in names for case in select.cases_of(catalog.tests[name])]


class Launch:
    def __init__(self, host: Console) -> None:
        self._host = host
        self._set = ""
        self._typed: dict[str, str] = {}
        self._starting = False

    def reset(self) -> None:
        self._set, self._typed = "", {}

    @property
    def options(self) -> Options:
        return Options(**{k: v for k, v in parse_fields(self._typed).items() if k != "name"})

    def describe(self) -> str:
        """The choices in force, as the command line would spell them."""
        words = [f"--set {word}" for word in shlex.split(self._set)]
        return " ".join([*words, *as_flags(self._typed)])

    def definition(self, case: Case) -> list[Piece]:
        table = {
            key: value
            for key, value in case.test.table.items()
            if key not in ("description", "tags", "command")
        }
        text = tomli_w.dumps(table, multiline_strings=True).replace("\n\n[", "\n[")
        source = "built in" if case.test.source.is_relative_to(BUILTIN) else str(case.test.source)
        about = [("", case.test.first.description)] * bool(case.test.first.description)
        # The command as bash will see it, without TOML's escapes.
        parts = [
            ("log", case.test.first.command.strip()),
            ("fact", text.strip()),
            ("muted", source),
        ]
        return [*about, *(part for part in parts if part[1])]

    def script(self, case: Case, cluster: Cluster) -> str:
        from hpcconsole.engine.job.preview import job_scripts

        options = replace(self.options, allow_admin=True)
        draft = create.draft(
            self._cases([case], self._set), cluster, self._host.session.settings, options
        )
        return job_scripts(draft, cluster)

    def next_sweep(self) -> None:
        self._typed["each"] = {"": "node", "node": "pair"}.get(self.options.each, "")

    def ask(self, cases: Sequence[Case], done: Callable[[], None]) -> None:
        known = {key: value for case in cases[:50] for key, value in case.test.defaults.items()}
        example = shlex.join(f"{k}={v}" for k, v in known.items()) or "time=5m nodes=2"
        fields = {"Parameters": (self._set, f"(such as {example})")}
        for option in RUN_OPTIONS:
            fields[option.label] = (self._typed.get(option.key, ""), f"({option.hint})")

        def take(values: list[str]) -> None:
            typed = {o.key: text.strip() for o, text in zip(RUN_OPTIONS, values[1:], strict=True)}
            parse_fields(typed)
            for case in self._cases(cases[:50], values[0]):
                try:
                    case.test.spec(case.params)
                except BadInput as error:  # the fault is in what was typed, not in the file
                    raise BadInput(str(error).replace(f"{case.test.where}.", "")) from None
            self._set, self._typed = values[0], typed

        form = Form("Parameters and options for the next runs", fields, check=take)
        self._host.push_screen(form, lambda _: done())

    @staticmethod
    def _cases(cases: Sequence[Case], settings: str) -> list[Case]:
        try:
            axes = select.parse_settings(shlex.split(settings))
        except ValueError as error:
            raise BadInput(f"Parameters: {error}.") from None
        # They stay in force from run to run, so each goes only to the tests that it concerns.
        found = (
            each
            for case in cases
            for each in select.cases_of(
                case.test,
                {key: [value] for key, value in case.params.items()}
                | {key: values for key, values in axes.items() if case.test.takes(key)},
            )
        )
        return list({case.id: case for case in found}.values()) if axes else list(cases)

    def start(self, chosen: Sequence[Case], started: Callable[[], None]) -> None:
        host, session = self._host, self._host.session
        catalog, settings, options = session.catalog, self._set, self.options
        if self._starting or not catalog:
            return

        def work() -> Path | None:
            cases = select.with_needs(catalog, self._cases(chosen, settings))
            changes = create.admin_changes(cases)
            if changes and not session.confirm(create.consent_question(changes)):
                return None
            tests = tuple(str(path.resolve()) for path in session.test_paths)
            asked = replace(
                options, tests=tests, flags=tuple(session.flags), allow_admin=bool(changes)
            )
            if name := self._typed.get("name"):
                folders.check_name(name)
            folder = create.draft(cases, session.connect(), session.settings, asked).save()
            if name:
                folders.label(folder.name, name=self._typed.pop("name"))
            return folder

        def done(folder: Path | None) -> None:
            self._starting = False
            if folder:
                started()
                session.follow(folder)
                host.open_run(folder, "results")

        def failed(why: str) -> None:
            self._starting = False
            host.complain(why)

        self._starting = True
        if not session.cluster:
            host.tell(f"{count(len(chosen), 'case')} will start once the cluster answers.")
        host.background(work, done, failed)
