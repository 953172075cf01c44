"""A check that is decided: what it will do and cost, and the earlier check that it builds on."""

from collections.abc import Sequence

from msgspec.structs import replace

from hpcconsole.api.connection import Connection
from hpcconsole.api.logins import Logins
from hpcconsole.api.plan import Plan
from hpcconsole.api.user import Declined, User
from hpcconsole.catalog.tests import Case
from hpcconsole.engine import create
from hpcconsole.engine.estimate import estimate, repeated
from hpcconsole.reports import check_plan
from hpcconsole.store import repair
from hpcconsole.store.model import Options
from hpcconsole.store.open_faults import Fault

_MOST_NODE_HOURS_UNASKED = 100


class CheckPlan(Plan):
    def __init__(
        self,
        cases: Sequence[Case],
        options: Options,
        name: str,
        connection: Connection,
        logins: Logins,
        faults: Sequence[Fault] = (),
    ) -> None:
        """`faults` are the open ones of the nodes that the options name."""
        self._repair = repair.NO_REPAIR
        if nodes := repair.nodes_in(options.nodes):
            self._repair = repair.of(connection.cluster_name, options.check, nodes, cases, faults)
        super().__init__(cases, options, name, connection, logins)
        draft = self._draft
        usable = sum(not node.unusable for node in [*draft.nodes, *draft.partners])
        once = estimate(draft.parts, usable, options.rounds)
        self.estimate = repeated(once, options.repeat, options.duration)
        """Its `seconds` and `node_hours`."""
        place = f"{connection.cluster_name} ({connection.scheduler})"
        self.summary = check_plan.lines(draft, self.estimate, place)
        """A few lines to show before it starts."""

    def _drafted(self, cases: Sequence[Case], options: Options) -> create.Draft:
        connection, earlier = self.connection, self._repair.earlier
        options = replace(options, against=earlier.id if earlier else "")
        return create.draft(cases, connection.cluster, connection.settings, options, self._repair)

    @property
    def question(self) -> str:
        """What to ask before a costly check, and else nothing."""
        hours = self.estimate.node_hours
        if hours <= _MOST_NODE_HOURS_UNASKED:
            return ""
        return f"This takes about {check_plan.node_hours(hours)}. Go ahead?"

    def confirm_with(self, user: User) -> None:
        """Raises Declined if the user is there, and finds it too costly."""
        if self.question and user.present and not user.confirm(self.question):
            raise Declined("Not run. --sample N or --nodes makes it smaller.")
