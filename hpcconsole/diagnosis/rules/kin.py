"""Kinds that differ only in their GPUs should not lie far apart in a test that both can run."""

import math
from collections import defaultdict
from statistics import median

import numpy as np
from msgspec.structs import replace

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.measuring.peers import PeerKey
from hpcconsole.diagnosis.results import NodeVerdict, Standing, Why

_FAR = math.log(1.25)


def examine(exam: Examination) -> None:
    """The fewer cannot vouch for each other if they are far slower. It may be by design, though."""
    norms = exam.scores.norms
    for kind, plain in exam.fleet.without_gpus.items():
        for key in norms:
            other = key._replace(kinds=(plain,))
            if key.kinds == (kind,) and other in norms:
                _hold(exam, *sorted((key, other), key=lambda each: len(norms[each].members)))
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


def _hold(exam: Examination, fewer: PeerKey, more: PeerKey) -> None:
    scores, table = exam.scores, exam.scores.table
    own, other = scores.norms[fewer], scores.norms[more]
    bounded = [(exam.test, c.metric) in exam.fleet.sweep.bounded for c in table.columns]
    gap = np.where(bounded, 0, own.usual - other.usual - other.limit)
    if not (gap > _FAR).any():
        return
    column = int(np.nanargmax(gap))
    measure = replace(
        table.heading(column),
        value=table.value_of(own.usual[column], column),
        expected=table.value_of(other.usual[column], column),
        peers=int(other.counts[column]),
    )
    standing = Standing(NodeVerdict.UNJUDGED, Why.BEHIND_KIN, test=exam.test, measure=measure)
    for node in (node for trial in own.members for node in trial.nodes):
        _doubt(exam, node, standing)


def _doubt(exam: Examination, node: str, standing: Standing) -> None:
    if node not in exam.doubts or exam.doubts[node].why is Why.NO_PEERS:
        exam.doubts[node] = standing
