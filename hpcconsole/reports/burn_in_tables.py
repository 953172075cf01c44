"""The tables `rounds`, `drift` and `trend`, of a burn-in."""

from collections.abc import Iterator
from typing import NamedTuple

from hpcconsole.diagnosis.burn_in import tracks
from hpcconsole.diagnosis.burn_in.ledger import Ledger
from hpcconsole.reports import reasons
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.wording import listed_rounds
from hpcconsole.store import burn_in


class RoundsRow(NamedTuple):
    run: str
    case: str
    nodes: str
    passed: int
    failed: int
    errors: int
    not_run: int
    failed_rounds: str
    error_rounds: str
    reason: str


class DriftRow(NamedTuple):
    run: str
    case: str
    nodes: str
    series: str
    metric: str
    size: int | None
    unit: str
    rounds: int
    cold: float
    warm: float
    drift_percent: float
    like_drift_percent: float | None


class TrendRow(NamedTuple):
    run: str
    case: str
    nodes: str
    series: str
    metric: str
    size: int | None
    unit: str
    first_round: int
    last_round: int
    value: float


def table(shared: Shareable, name: str) -> tuple[tuple[str, ...], Iterator[NamedTuple]]:
    ledger = shared.run.burn_in.ledger if shared.run.burn_in else Ledger()
    if name == "rounds":
        return RoundsRow._fields, _rounds_rows(shared, ledger)
    if name == "drift":
        return DriftRow._fields, _drift_rows(shared, ledger)
    return TrendRow._fields, _trend_rows(shared, ledger)


def _case_id(shared: Shareable, name: str) -> str:
    case = shared.run.by_id.get(name)
    return shared.case_id(case) if case else shared.sentence(name)


def _rounds_rows(shared: Shareable, ledger: Ledger) -> Iterator[RoundsRow]:
    for name, case in ledger.cases.items():
        yield RoundsRow(
            run=shared.run.id,
            case=_case_id(shared, name),
            nodes=",".join(case.nodes or case.failed_on),
            passed=case.passed,
            failed=case.failed.count,
            errors=case.erred.count,
            not_run=case.missed,
            failed_rounds=listed_rounds(case.failed),
            error_rounds=listed_rounds(case.erred),
            reason=shared.sentence(reasons.reason(case.cause)) if case.cause else "",
        )


def _drift_rows(shared: Shareable, ledger: Ledger) -> Iterator[DriftRow]:
    for group in burn_in.like_drifts(shared.run, ledger):
        for drift in group:
            track = drift.track
            yield DriftRow(
                run=shared.run.id,
                case=_case_id(shared, drift.case),
                nodes=",".join(drift.nodes),
                series=shared.text(track.series),
                metric=track.metric,
                size=track.size,
                unit=track.unit,
                rounds=track.count,
                cold=drift.cold,
                warm=drift.warm,
                drift_percent=round(100 * drift.change, 3),
                like_drift_percent=None if drift.usual is None else round(100 * drift.usual, 3),
            )


def _trend_rows(shared: Shareable, ledger: Ledger) -> Iterator[TrendRow]:
    for name, case in ledger.cases.items():
        shown = _case_id(shared, name)
        for track in case.tracks:
            series = shared.text(track.series)
            for first, last, mean in tracks.stretches(track, ledger.stretch, ledger.rounds):
                yield TrendRow(
                    run=shared.run.id,
                    case=shown,
                    nodes=",".join(case.nodes),
                    series=series,
                    metric=track.metric,
                    size=track.size,
                    unit=track.unit,
                    first_round=first,
                    last_round=last,
                    value=mean,
                )
