"""From the Tests screen to a run: the parameters and options in force, and the start."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from hpcconsole.api.connection import Connection
from hpcconsole.api.options import RUN_OPTIONS, as_flags, parse_fields
from hpcconsole.api.user import Declined
from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import count
from hpcconsole.catalog import select
from hpcconsole.catalog.load import BUILTIN, Catalog
from hpcconsole.catalog.tests import Case, Test
from hpcconsole.tui.dialogs import Form
from hpcconsole.tui.host import Host

_NEXT_SWEEP = {"": "node", "node": "pair"}
_CHECKED_CASES = 50  # enough to catch a mistake, and few enough for the UI's thread


@dataclass(frozen=True)
class Typed:
    """The form as it was filled in. It stays in force from run to run."""

    parameters: str = ""
    options: dict[str, str] = field(default_factory=dict)
    tests: tuple[Test, ...] = ()
    """Those that were picked at the time."""

    def as_flags(self) -> str:
        words = [f"--set {word}" for word in shlex.split(self.parameters)]
        return " ".join([*words, *as_flags(self.options)])

    def with_option(self, key: str, text: str) -> "Typed":
        return replace(self, options=self.options | {key: text})

    def applied_to(self, cases: Sequence[Case]) -> list[Case]:
        try:
            axes = select.parse_settings(shlex.split(self.parameters))
        except ValueError as error:
            raise BadInput(f"Parameters: {error}.") from None
        if not axes:
            return list(cases)
        axes_of = {test: self._axes_of(test, axes) for test in {case.test for case in cases}}
        found = {}
        for case in cases:
            own = {key: [value] for key, value in case.params.items()}
            for each in select.cases_of(case.test, own | axes_of[case.test]):
                found[each.id] = each
        return list(found.values())

    def _axes_of(self, test: Test, axes: dict[str, list[str]]) -> dict[str, list[str]]:
        """Like --set, but one test's parameter stays out of the ids of unrelated tests.

        A script may read a variable that its test never mentions. So the user's own tests get all
        that was typed for them, and every test gets what none of the picked ones mentions.
        """
        picked = any(each.name == test.name for each in self.tests)
        if picked and not test.source.is_relative_to(BUILTIN):
            return axes
        return {
            key: values
            for key, values in axes.items()
            if test.takes(key) or not any(each.takes(key) for each in self.tests)
        }


class Launch:
    def __init__(self, host: Host) -> None:
        self.typed = Typed()
        self._host = host
        self._starting = False

    def reset(self) -> None:
        self.typed = Typed()

    def next_sweep(self) -> None:
        each = self.typed.options.get("each", "").lower()
        self.typed = self.typed.with_option("each", _NEXT_SWEEP.get(each, ""))

    def ask(self, cases: Sequence[Case], done: Callable[[], None]) -> None:
        some, tests = cases[:_CHECKED_CASES], tuple(dict.fromkeys(case.test for case in cases))
        known = {key: value for case in some for key, value in case.test.defaults.items()}
        example = shlex.join(f"{key}={value}" for key, value in known.items()) or "time=5m nodes=2"
        fields = {"Parameters": (self.typed.parameters, f"(such as {example})")}
        for option in RUN_OPTIONS:
            fields[option.label] = (self.typed.options.get(option.key, ""), f"({option.hint})")

        def take(values: list[str]) -> None:
            parameters, *texts = map(str.strip, values)
            options = {option.key: text for option, text in zip(RUN_OPTIONS, texts, strict=True)}
            parse_fields(options)
            unchanged = parameters == self.typed.parameters
            typed = Typed(parameters, options, self.typed.tests if unchanged else tests)
            for case in typed.applied_to(some):
                try:
                    case.test.spec(case.params)
                except BadInput as error:  # the fault is in what was typed, not in the file
                    raise BadInput(str(error).replace(f"{case.test.where}.", "")) from None
            self.typed = typed

        form = Form("Parameters and options for the next runs", fields, check=take)
        self._host.push_screen(form, lambda _: done())

    def preview(self, case: Case, cluster: Connection, show: Callable[[str], None]) -> None:
        """Shows the case's job script, or why there is none."""
        client, typed = self._host.session.client, self.typed.with_option("name", "")

        def work() -> str:
            cases, choices = typed.applied_to([case]), parse_fields(typed.options)
            plan = client.plan(cases, choices, allow_admin=True, connect=lambda: cluster)
            return plan.first_job_script()

        self._host.background(work, show, show)

    def start(self, catalog: Catalog, chosen: Sequence[Case], started: Callable[[], None]) -> None:
        if self._starting:
            return
        host, session, typed = self._host, self._host.session, self.typed

        def work() -> str | None:
            cases = session.client.with_needs(catalog, typed.applied_to(chosen))
            choices = parse_fields(typed.options)
            try:
                handle = session.client.plan(cases, choices, connect=session.connect).start()
            except Declined:
                return None
            session.follow(handle)
            return handle.id

        def done(run_id: str | None) -> None:
            self._starting = False
            if run_id:
                self.typed = self.typed.with_option("name", "")  # a name belongs to one run
                started()
                host.open_run(run_id, lambda: host.show("results"))

        def failed(why: str) -> None:
            self._starting = False
            host.complain(why)

        self._starting = True
        if not session.cluster:
            host.tell(f"{count(len(chosen), 'case')} will start once the cluster answers.")
        host.background(work, done, failed)
