"""Kinds that differ only in their GPUs should not lie far apart in a test that both can run."""

import math

import numpy as np
from msgspec.structs import replace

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
        if node not in exam.doubts or exam.doubts[node].why is Why.NO_PEERS:
            exam.doubts[node] = standing
