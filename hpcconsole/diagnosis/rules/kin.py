"""A kind that is far slower than another, where nothing shows that it is built to be."""

import math
from collections import defaultdict
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.measuring.kinds import Yardstick, Yardsticks
from hpcconsole.diagnosis.measuring.norms import Norm
from hpcconsole.diagnosis.measuring.peers import PeerKey
from hpcconsole.diagnosis.results import Measure, NodeVerdict, Standing, Why

_FAR = math.log(1.25)


class Unexplained(NamedTuple):
    """Pairs or groups of mixed kinds that are far slower than those kinds that also ran alone."""

    key: PeerKey
    nodes: list[str]
    """Those of the other kinds, which may be slower by design, or behind a slow uplink."""
    measure: Measure


def examine(exam: Examination) -> None:
    """Nodes cannot vouch for each other if they are far slower. It may be by design, though."""
    for kind, plain in exam.fleet.without_gpus.items():
        _hold_against_kin(exam, kind, plain)
        _hold_against_kin(exam, plain, kind)
    for each in unexplained(exam):
        standing = Standing(
            NodeVerdict.UNJUDGED, Why.BEHIND_PARTNERS, test=exam.test, measure=each.measure
        )
        for node in each.nodes:
            _doubt(exam, node, standing)
    for standing in exam.fleet.sweep.standings_before:
        if standing.why is Why.BEHIND_KIN and standing.test == exam.test:
            _hold_again(exam, standing)


def _hold_again(exam: Examination, before: Standing) -> None:
    """A check after a repair may lack the faster kind, so its figure of that time stands in."""
    table, measure = exam.scores.table, before.measure
    column = table.column_of(measure) if measure else None
    if not measure or measure.expected is None or column is None:
        return
    values = defaultdict(list)
    for row, trial in enumerate(exam.scores.trials):
        for node in set(trial.nodes).intersection(before.nodes):
            values[node].append(float(table.values[row, column]))
    for node, own in values.items():
        if noise.worsening(median(own), measure.expected, measure.better) > _FAR:
            now = replace(measure, value=median(own))
            _doubt(exam, node, replace(before, nodes=(), was_bad=False, measure=now))


def _hold_against_kin(exam: Examination, kind: int, kin: int) -> None:
    """They differ only in their GPUs. The one with fewer members has to keep up."""
    scores = exam.scores
    yardsticks = Yardsticks(scores.norms, scores.table, exam.fleet)
    for key, own in scores.norms.items():
        other = yardsticks.of(kin, key) if key.kinds == (kind,) else None
        if not other:
            continue
        lead = len(other.norm.members) - len(own.members)
        is_fewer = lead > 0 or (lead == 0 and kind in exam.fleet.without_gpus)
        if is_fewer and (measure := _far_behind(exam, own, other)):
            standing = Standing(
                NodeVerdict.UNJUDGED, Why.BEHIND_KIN, test=exam.test, measure=measure
            )
            for node in (node for trial in own.members for node in trial.nodes):
                _doubt(exam, node, standing)


def unexplained(exam: Examination) -> Iterator[Unexplained]:
    scores = exam.scores
    yardsticks = Yardsticks(scores.norms, scores.table, exam.fleet)
    for key, mixed in scores.norms.items():
        known = {kind: each for kind in key.kinds if (each := yardsticks.of(kind, key))}
        placed = [trial for trial in mixed.members if not trial.ticket]
        if not placed or len(known) in (0, len(key.kinds)):
            continue
        measures = [_far_behind(exam, mixed, each) for each in known.values()]
        if measures[0] and all(measures):
            unknown = set(key.kinds).difference(known)
            nodes = dict.fromkeys(node for trial in placed for node in trial.nodes)
            yield Unexplained(
                key, [node for node in nodes if scores.peers.kind.get(node) in unknown], measures[0]
            )


def _far_behind(exam: Examination, own: Norm, other: Yardstick) -> Measure | None:
    """The figure that lags most, if any lags far."""
    table = exam.scores.table
    bounded = [(exam.test, c.metric) in exam.fleet.sweep.bounded for c in table.columns]
    gap = np.where(bounded, 0, own.usual - other.worst - other.norm.limit)
    if not (gap > _FAR).any():
        return None
    column = int(np.nanargmax(gap))
    return replace(
        table.heading(column),
        value=table.value_of(own.usual[column], column),
        expected=table.value_of(other.usual[column], column),
        peers=int(other.norm.counts[column]),
    )


def _doubt(exam: Examination, node: str, standing: Standing) -> None:
    if node not in exam.doubts or exam.doubts[node].why is Why.NO_PEERS:
        exam.doubts[node] = standing
