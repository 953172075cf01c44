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
from hpcconsole.store import checks
from hpcconsole.store.model import Options
from hpcconsole.store.state import Run

_MOST_NODE_HOURS_UNASKED = 100


class CheckPlan(Plan):
    def __init__(
        self,
        cases: Sequence[Case],
        options: Options,
        name: str,
        connection: Connection,
        logins: Logins,
        earlier: Run | None = None,
    ) -> None:
        """`earlier` is the larger check that one of repaired nodes builds on."""
        self._earlier = earlier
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
        connection, lent = self.connection, checks.NOTHING_LENT
        if earlier := self._earlier:
            options = replace(options, against=earlier.id)
            lent = checks.lent_by(earlier, options.nodes)
        return create.draft(cases, connection.cluster, connection.settings, options, lent)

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
