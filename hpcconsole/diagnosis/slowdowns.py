"""Tells the cases that ran after the whole machine slowed down from those of slow nodes."""

from collections.abc import Sequence

from hpcconsole.diagnosis.evidence import Trial

_MANY = 3


def after_a_slowdown(slow: Sequence[Trial], fine: Sequence[Trial]) -> set[Trial]:
    """The slow trials after which none was fine. One alone may as well be a slow node."""
    last_start = max((trial.started or 0 for trial in fine), default=0)
    late = {trial for trial in slow if (trial.ended or 0) >= last_start}
    if len(late) >= _MANY:
        return late
    last_end = max((trial.ended or 0 for trial in fine), default=0)
    late = {trial for trial in late if trial.started and trial.started >= last_end}
    return late if len(late) > 1 else set()
