"""The Plots screen's scaling view. Its chart takes a pass over the run, so a worker makes it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hpcconsole.reports import curves, parameters, scaling
from hpcconsole.reports.curves import Chart
from hpcconsole.reports.scaling import Ideal
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run
from hpcconsole.tui.host import Host

Choose = Callable[[], list[CaseRun]]


class Scaled(NamedTuple):
    chart: Chart
    metric: str
    metrics: list[str]


class ScalingView:
    def __init__(self, host: Callable[[], Host], changed: Callable[[], object]) -> None:
        self.parameter = ""
        """Empty while the view is off."""
        self.ideal = Ideal.AUTO
        self.size: int | None = None
        self._host, self._changed = host, changed
        self._latest: Scaled | None = None
        self._asked: object = None
        self._working = False

    def next_parameter(self, choose: Choose) -> None:
        """After the last, the view goes off."""

        def done(names: list[str]) -> None:
            if not names:
                self._host().tell("These cases do not differ in any parameter.")
            ring = ["", *names, ""]
            self.parameter = ring[ring.index(self.parameter) + 1 if self.parameter in ring else 1]
            self._changed()

        self._host().read_run(lambda: _parameters(choose()), done)

    def next_ideal(self) -> None:
        ideals = list(Ideal)
        self.ideal = ideals[(ideals.index(self.ideal) + 1) % len(ideals)]

    def latest(
        self, run: Run, choose: Choose, choice: object, others: Sequence[Run], metric: str
    ) -> Scaled | None:
        """The last that is known. `choice` is equal as long as `choose` picks the same cases."""
        name, ideal, size = self.parameter, self.ideal, self.size
        asked = (
            run.id,
            run.version,
            choice,
            [each.id for each in others],
            metric,
            name,
            ideal,
            size,
        )

        def work() -> Scaled:
            cases = parameters.cases_with(choose(), name)
            metrics = curves.metric_names((case.id, case.last.metrics) for case in cases)
            shown = metric if metric in metrics or not metrics else metrics[0]
            compared = scaling.beside(cases, others, name)
            chart = scaling.scaling_of(compared, shown, name, size=size, ideal=ideal)
            return Scaled(chart, shown, metrics)

        def done(scaled: Scaled | None) -> None:
            self._latest, self._working = scaled, False
            self._changed()

        def failed(why: str) -> None:
            self._host().complain(why)
            done(None)

        if asked != self._asked and not self._working:
            self._asked, self._working = asked, True
            self._host().read_run(work, done, failed)
        return self._latest


def _parameters(cases: list[CaseRun]) -> list[str]:
    names = sorted(parameters.varying(cases))
    sizes = {len(case.last.nodes) for case in cases if case.last.nodes}
    if len(sizes) > 1 and not any(name.endswith(parameters.NODES) for name in names):
        names.append(parameters.NODES)
    return names
