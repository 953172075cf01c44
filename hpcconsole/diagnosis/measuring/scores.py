"""How far each passed trial of one test lies from all that it is held against."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.fleet import Fleet
from hpcconsole.diagnosis.measuring import distances, erratic
from hpcconsole.diagnosis.measuring.curves import sustained
from hpcconsole.diagnosis.measuring.norms import Norm, Terms
from hpcconsole.diagnosis.measuring.peers import PeerKey, Peers
from hpcconsole.diagnosis.measuring.repeats import shift, survey_shifts
from hpcconsole.diagnosis.measuring.table import Flags, Floats, Table
from hpcconsole.diagnosis.measuring.views import View
from hpcconsole.diagnosis.results import Basis, Measure

_MOST = 0.8
_UNPICKED = (Purpose.SURVEY, Purpose.WITHOUT)


class _Batch(NamedTuple):
    number: int
    round: int


class Scores:
    """A *figure* is one column as one basis sees it. A *score* of 1 is that figure's limit."""

    def __init__(
        self,
        test: str,
        passed: Sequence[Trial],
        baseline: Sequence[Trial],
        fleet: Fleet,
        *,
        may_ask: bool,
    ) -> None:
        self.trials, self._fleet = passed, fleet
        self.row = {trial: row for row, trial in enumerate(passed)}
        self.table = table = Table([*passed, *baseline])
        self.logs = table.logs[: len(passed)].copy()
        given = _thresholds(test, table, fleet)
        reach = erratic.reach(passed, self.logs, given)
        past_reach = erratic.reach(baseline, table.logs[len(passed) :], given)
        self.shifts = survey_shifts(passed, self.logs)
        """What the runs beside each retest showed the machine to be off by."""
        table.logs[: len(passed)] -= self.shifts
        table.logs[len(passed) :] -= survey_shifts(baseline, table.logs[len(passed) :])
        self.terms = Terms(table, given, may_ask)
        self.peers = Peers(fleet, table, [row for row, t in enumerate(passed) if not t.ticket])
        self.rows = self._by_peers(range(len(passed)))
        self.norms = {key: self._norm(key, rows) for key, rows in self.rows.items()}
        for norm in self.norms.values():
            norm.allow_for(reach)
        distances.reconcile(self.norms, table, fleet)
        past_rows = self._by_peers(range(len(passed), len(table.trials)))
        self.past = {
            key: self._norm(key, rows) for key, rows in past_rows.items() if key in self.norms
        }
        for norm in self.past.values():
            norm.allow_for(past_reach)
        self.short_of_hardware: dict[PeerKey, Measure] = {}
        """Sets of peers that fall short of their hardware together, so that none is to blame."""
        self.views = self._views()
        self._add_shifts_of_controls()
        self.scores, self.doubted = self._scored()

    def basis(self, figure: int) -> Basis:
        return self.views[figure // len(self.table.columns)].basis

    def column(self, figure: int) -> int:
        return figure % len(self.table.columns)

    def norm_of(self, trial: Trial) -> Norm:
        return self.norms[self.peers.key(trial.nodes)]

    def limit(self, trial: Trial, figure: int) -> float:
        view = self.views[figure // len(self.table.columns)]
        return float(view.limit[self.row[trial], self.column(figure)])

    def shift_as_scores(self, row: int) -> Floats:
        """What each of a trial's scores would be higher by, but for its controls."""
        shifts = [self.shifts[row] * (view.basis is not Basis.HARDWARE) for view in self.views]
        return np.asarray(np.hstack(shifts) / np.hstack([view.limit[row] for view in self.views]))

    def is_slight(self, trial: Trial, least: float) -> bool:
        """Whether it is off by less than this effect, and the user asked for no smaller one."""
        row = self.row[trial]
        excess = self.scores[row] * np.hstack([view.limit[row] for view in self.views])
        floors = [least if given is None else 0 for given in self.terms.given] * len(self.views)
        return not (excess > np.where(self.scores[row] > 0.75, floors, np.inf)).any()

    def measure(self, trials: Sequence[Trial], figure: int) -> Measure:
        """The figure in the middle one of these trials."""
        ordered = sorted(trials, key=lambda trial: self.scores[self.row[trial], figure])
        trial = ordered[(len(ordered) - 1) // 2]
        row, column, norm = self.row[trial], self.column(figure), self.norm_of(trial)
        view = self.views[figure // len(self.table.columns)]
        expected = view.expected[row, column]
        if view.basis is not Basis.HARDWARE:
            expected += self.shifts[row, column]
        # Halfway, so that noise neither hides the fault nor fails a node that was mended.
        bound = (expected + self.logs[row, column]) / 2
        measure = replace(
            self.table.heading(column, trial),
            value=float(self.table.values[row, column]),
            expected=self.table.value_of(expected, column),
            limit=self.table.value_of(bound, column),
        )
        if view.basis is not Basis.PEERS:
            return measure
        own = int(len(trial.nodes) == 1)
        peers = max(1, int(norm.counts[column]) - own)
        return replace(measure, spread=float(norm.seen[column]), peers=peers)

    def _by_peers(self, rows: Iterable[int]) -> dict[PeerKey, list[int]]:
        found = defaultdict(list)
        trials, key = self.table.trials, self.peers.key
        for row in rows:
            found[key(trials[row].nodes)].append(row)
        return dict(found)

    def _norm(self, key: PeerKey, rows: list[int]) -> Norm:
        trials, odd = self.table.trials, self._fleet.oddities
        first = [r for r in rows if not (t := trials[r].ticket) or t.purpose in _UNPICKED]
        norm_rows = first or self._without_suspects(rows) or rows
        if odd:
            plain = [row for row in norm_rows if odd.keys().isdisjoint(trials[row].nodes)]
            norm_rows = plain if len({trials[row].nodes for row in plain}) > 1 else norm_rows
        return Norm(self.terms, norm_rows, rows, far=key.distance > 0)

    def _without_suspects(self, rows: list[int]) -> list[int]:
        """The parts of a group have only each other. A suspect's own must not set their norm."""
        tickets = ((row, self.table.trials[row].ticket) for row in rows)
        return [row for row, ticket in tickets if ticket and ticket.purpose is not Purpose.SUSPECT]

    def _views(self) -> list[View]:
        shape = len(self.trials), len(self.table.columns)
        peers = View.empty(Basis.PEERS, shape)
        for key, norm in self.norms.items():
            peers.see_peers(self.table, self.rows[key], norm)
        views = [peers]
        # A pair's retests have other partners, so only the whole of a pair test has a history.
        if own_past := [key for key in self.past if key.width == 1 or self.norms[key].peerless]:
            views.append(history := View.empty(Basis.HISTORY, shape))
            for key in own_past:
                # A single peer could find the fault, so it can also tell whether that is gone.
                one_will_do = self._fleet.sweep.after_repair and key.width == 1
                norm, past = self.norms[key], self.past[key]
                history.see_history(self.terms, self.rows[key], norm, past, one_will_do=one_will_do)
        if any(trial.expected for trial in self.trials):
            views.append(hardware := View.empty(Basis.HARDWARE, shape))
            for key, norm in self.norms.items():
                hardware.see_hardware(self.table, self.rows[key], norm)
                self._leave_common_shortfalls(hardware, key)
        return views

    def _leave_common_shortfalls(self, view: View, key: PeerKey) -> None:
        rows = self.rows[key]
        if key.width == 1 and len(self.norms[key].members) < 2:
            return
        short = self.logs[rows] - view.expected[rows] > view.limit[rows]
        for column in np.flatnonzero(short.mean(0) >= _MOST).tolist():
            own = [row for row, is_short in zip(rows, short[:, column], strict=True) if is_short]
            expected = float(median(view.expected[own, column]))
            measure = replace(
                self.table.heading(column),
                value=float(median(self.table.values[own, column])),
                expected=self.table.value_of(expected, column),
                limit=self.table.value_of(expected + view.limit[own[0], column], column),
            )
            self.short_of_hardware.setdefault(key, measure)
            view.expected[rows, column] = np.nan

    def _add_shifts_of_controls(self) -> None:
        batches: dict[_Batch, dict[PeerKey, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row, trial in enumerate(self.trials):
            if ticket := trial.ticket:
                batches[_Batch(ticket.batch, ticket.round)][self.peers.key(trial.nodes)].append(row)
        moves = self.logs - self.views[0].expected if batches else self.logs
        known: dict[_Batch, Floats] = {}
        for name, batch in batches.items():
            controls = {key: list(filter(self._is_control, rows)) for key, rows in batch.items()}
            for key, rows in batch.items():
                own = controls[key] or [
                    r for k in batch if k.width == key.width for r in controls[k]
                ]
                if own:
                    self.shifts[rows] = known[name] = shift(moves[own], self.norms[key].spread)
        for name in batches.keys() - known.keys():
            rows = [row for key, own in batches[name].items() if key.width == 2 for row in own]
            self._share_a_slowdown(rows, _nearest(known, name))

    def _share_a_slowdown(self, rows: list[int], nearest: list[Floats]) -> None:
        """Pairs can leave a batch no room for controls. Those of other batches speak for it."""
        if nearest and rows:
            slowdown = np.minimum.reduce(nearest)
            self.shifts[rows] = np.where(slowdown > 0, slowdown, self.shifts[rows])

    def _is_control(self, row: int) -> bool:
        ticket = self.trials[row].ticket
        return ticket is not None and ticket.purpose is Purpose.CONTROL

    def _scored(self) -> tuple[Floats, Flags]:
        scores = []
        doubted = np.zeros(len(self.trials), dtype=bool)
        for view in self.views:
            excess = self.logs - view.expected
            if view.basis is not Basis.HARDWARE:
                excess -= self.shifts
            excess = sustained(excess, view.limit, self.table.columns)
            doubted |= (excess > (view.screen if self.terms.may_ask else view.limit)).any(1)
            scores.append(excess / view.limit)
        return np.hstack(scores), doubted


def _nearest(shifts: dict[_Batch, Floats], batch: _Batch) -> list[Floats]:
    """Those of its own round, or else of the last batch before it."""
    nearest = [other for other in shifts if other.round == batch.round]
    nearest = nearest or sorted(other for other in shifts if other < batch)[-1:]
    return [shifts[other] for other in nearest]


def _thresholds(test: str, table: Table, fleet: Fleet) -> list[float | None]:
    sweep, found = fleet.sweep, []
    for column in table.columns:
        share = sweep.thresholds.get((test, column.metric), sweep.threshold)
        if closer := fleet.closer_limit(test, column.metric):
            usual = noise.LEAST_EFFECT if sweep.partners else noise.UNKNOWN_NOISE_CHANGE
            if closer < (usual if share is None else share):
                share = closer
        found.append(None if share is None else max(noise.effect_of(share, column.better), 1e-6))
    return found
