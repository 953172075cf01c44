"""From the Tests screen to a run: the parameters and options for it, and the start."""

import shlex
from collections.abc import Callable, Sequence

from hpcconsole import config
from hpcconsole.api import Client
from hpcconsole.api.connection import Connection
from hpcconsole.api.options import RUN_OPTIONS, parse_fields
from hpcconsole.api.user import Declined
from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import count
from hpcconsole.catalog.load import Catalog
from hpcconsole.catalog.tests import Case
from hpcconsole.tui.dialogs import Form
from hpcconsole.tui.host import Host
from hpcconsole.tui.run_actions import ASK_ABOVE
from hpcconsole.tui.typed import Typed

_NEXT_SWEEP = {"": "node", "node": "pair"}
_CHECKED_CASES = 50  # enough to catch a mistake, and few enough for the UI's thread


class Launch:
    """What is typed goes to one run. The form can bring it back."""

    def __init__(self, host: Host) -> None:
        self.typed = Typed()
        self._last: Typed | None = None
        self._host = host

    def reset(self) -> None:
        self.typed = Typed()

    def next_sweep(self) -> None:
        each = self.typed.options.get("each", "").lower()
        self.typed = self.typed.with_option("each", _NEXT_SWEEP.get(each, ""))

    def client(self) -> Client:
        return self._host.session.client.with_flags(self.typed.flags())

    def ask(self, cases: Sequence[Case], done: Callable[[], None]) -> None:
        some, tests = cases[:_CHECKED_CASES], tuple(dict.fromkeys(case.test for case in cases))
        known = {key: value for case in some for key, value in case.test.defaults.items()}
        example = shlex.join(f"{key}={value}" for key, value in known.items()) or "time=5m nodes=2"
        hints = {"Parameters": f"such as {example}"}
        hints |= {option.label: option.hint for option in RUN_OPTIONS}
        hints["Cluster keys"] = "such as osu_dir=/opt/osu account=ops"
        fields = {
            label: (value, f"({hint})")
            for (label, hint), value in zip(hints.items(), _values(self.typed), strict=True)
        }

        def parsed(values: list[str]) -> Typed:
            parameters, *texts, cluster_keys = map(str.strip, values)
            options = {option.key: text for option, text in zip(RUN_OPTIONS, texts, strict=True)}
            unchanged = parameters == self.typed.parameters
            return Typed(
                parameters, options, self.typed.tests if unchanged else tests, cluster_keys
            )

        def check(values: list[str]) -> None:
            typed = parsed(values)
            parse_fields(typed.options)
            config.with_flags(self._host.session.settings, typed.flags())
            for case in typed.applied_to(some):
                try:
                    case.test.spec(case.params)
                except BadInput as error:  # the fault is in what was typed, not in the file
                    raise BadInput(str(error).replace(f"{case.test.where}.", "")) from None

        def take(values: list[str]) -> None:
            self.typed = parsed(values)

        form = Form(
            "Parameters and options for the next run",
            fields,
            check=check,
            doubt=lambda values: parsed(values).doubts(),
            take=take,
            earlier=_values(self._last) if self._last else (),
        )
        self._host.push_screen(form, lambda _: done())

    def preview(self, case: Case, cluster: Connection, show: Callable[[str], None]) -> None:
        """Shows the case's job script, or why there is none."""
        client, typed = self.client(), self.typed.with_option("name", "")

        def work() -> str:
            cases, choices = typed.applied_to([case]), parse_fields(typed.options)
            connection = client.connect(insist=False) if typed.cluster_keys else cluster
            plan = client.plan(cases, choices, allow_admin=True, connect=lambda: connection)
            return plan.first_job_script()

        self._host.background(work, show, show)

    def start(self, catalog: Catalog, chosen: Sequence[Case], started: Callable[[], None]) -> None:
        host, typed, client = self._host, self.typed, self.client()
        if host.is_starting:
            return

        def done(run_id: str | None) -> None:
            host.is_starting = False
            if not run_id:
                return
            if typed.as_flags():
                self._last = typed.with_option("name", "")  # a name belongs to one run
            if self.typed is typed:
                self.reset()
            started()
            host.open_run(run_id, lambda: host.show("results"))

        def failed(why: str) -> None:
            host.is_starting = False
            host.complain(why)

        host.is_starting = True
        if not host.session.cluster:
            host.tell(f"{count(len(chosen), 'case')} will start once the cluster answers.")
        host.background(lambda: self._started(client, catalog, typed, chosen), done, failed)

    def _started(
        self, client: Client, catalog: Catalog, typed: Typed, chosen: Sequence[Case]
    ) -> str | None:
        """The run's id, or None if the user said no. It is for a worker."""
        session = self._host.session

        def connect() -> Connection:
            cluster = session.connect()
            return client.connect(insist=False) if typed.cluster_keys else cluster

        cases = client.with_needs(catalog, typed.applied_to(chosen))
        if len(cases) > ASK_ABOVE and not client.user.confirm(f"Run {len(cases):,} cases?"):
            return None
        try:
            handle = client.plan(cases, parse_fields(typed.options), connect=connect).start()
        except Declined:
            return None
        session.follow(handle)
        return handle.id


def _values(typed: Typed) -> list[str]:
    """In the order of the form's fields."""
    options = [typed.options.get(option.key, "") for option in RUN_OPTIONS]
    return [typed.parameters, *options, typed.cluster_keys]
