"""Says why a run's cases wait: each reason once it has lasted, and again now and then."""

from collections import Counter
from operator import attrgetter
from typing import NamedTuple

from hpcconsole.base.text import count, one_line
from hpcconsole.diagnosis.status import Status
from hpcconsole.store.state import Run

_LOOK_EVERY = 0.5
_CASES_A_SECOND = 5_000  # a look at a large run takes longer, so it comes less often
_PATIENCE = 2  # seconds for which a reason is not yet worth a line
_PATIENCE_WITHOUT_REASON = 20
_REMIND_EVERY = 600
_MOST_LINES_AT_ONCE = 3
_SLOW_DOWN_AFTER = 30  # lines; a sweep can have a reason for each node
_SLOW_PAUSE = 60
_WITHOUT_REASON = {
    Status.QUEUED: "in the queue, and the scheduler has not said why",
    Status.WAITING: "not submitted yet, to follow the run's other jobs",
}


class _Wait(NamedTuple):
    text: str
    has_reason: bool


class Waits:
    def __init__(self) -> None:
        self.commonest = ""
        """The reason that most cases have now."""
        self._since: dict[_Wait, float] = {}
        self._told: dict[_Wait, float] = {}
        self._lines = 0
        self._next_look = self._next_line = float("-inf")

    def news(self, run: Run, now: float) -> list[str]:
        """The lines to print now."""
        if now < self._next_look:
            return []
        self._next_look = now + _LOOK_EVERY + len(run.live) / _CASES_A_SECOND
        cases = _cases_by_wait(run)
        self._since = {wait: self._since.get(wait, now) for wait in cases}
        waits = [wait for wait, _ in cases.most_common()]
        self.commonest = one_line(next((wait.text for wait in waits if wait.has_reason), ""))
        if run.stale or now < self._next_line:
            return []
        due = [wait for wait in waits if self._is_due(wait, now)][:_MOST_LINES_AT_ONCE]
        self._told |= dict.fromkeys(due, now)
        self._lines += len(due)
        if due and self._lines >= _SLOW_DOWN_AFTER:
            self._next_line = now + _SLOW_PAUSE
        return [one_line(f"Waiting: {count(cases[wait], 'case')}: {wait.text}") for wait in due]

    def _is_due(self, wait: _Wait, now: float) -> bool:
        if wait in self._told:
            return now - self._told[wait] >= _REMIND_EVERY
        patience = _PATIENCE if wait.has_reason else _PATIENCE_WITHOUT_REASON
        return now - self._since[wait] >= patience


def _cases_by_wait(run: Run) -> Counter[_Wait]:
    """Without the cases that are simply running."""
    waits: Counter[_Wait] = Counter()
    states = Counter(map(attrgetter("wait_reason", "status"), run.live))
    # While a check's cases run, the others are only waiting their turn.
    takes_turns = run.options.check and any(status is Status.RUNNING for _, status in states)
    for (reason, status), number in states.items():
        if reason:
            waits[_Wait(reason, has_reason=True)] += number
        elif status in _WITHOUT_REASON and not takes_turns:
            waits[_Wait(_WITHOUT_REASON[status], has_reason=False)] += number
    return waits
