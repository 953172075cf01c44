"""Says why a run's cases wait: each reason once it has lasted, and again now and then."""

from collections import Counter

from hpcconsole.base.text import count, one_line
from hpcconsole.diagnosis.status import Status
from hpcconsole.store.state import Run

_LOOK_EVERY = 0.5
_PASSING = 2  # seconds for which a reason is not yet worth a line
_PASSING_SILENCE = 20
_REMIND_EVERY = 600
_AT_ONCE = 3
_CALM_AFTER = 30  # lines; a sweep can have a reason for each node
_CALM_PAUSE = 60
_NO_WORD = {
    Status.QUEUED: "in the queue, and the scheduler has not said why",
    Status.WAITING: "not submitted yet, to follow the run's other jobs",
}


class Waits:
    def __init__(self) -> None:
        self.commonest = ""
        """The reason that most cases have now."""
        self._since: dict[str, float] = {}
        self._told: dict[str, float] = {}
        self._lines = 0
        self._next_look = self._next_line = float("-inf")

    def news(self, run: Run, now: float) -> list[str]:
        if now < self._next_look:
            return []
        self._next_look = now + _LOOK_EVERY + len(run.live) / 20_000
        cases = Counter(attempt.reason or _NO_WORD.get(attempt.status, "") for attempt in run.live)
        del cases[""]  # those that are simply running
        self._since = {reason: self._since.get(reason, now) for reason in cases}
        reasons = [reason for reason, _ in cases.most_common()]
        self.commonest = one_line(next((r for r in reasons if r not in _NO_WORD.values()), ""))
        if run.stale or now < self._next_line:
            return []
        due = [reason for reason in reasons if self._is_due(reason, now)][:_AT_ONCE]
        self._told |= dict.fromkeys(due, now)
        self._lines += len(due)
        if due and self._lines >= _CALM_AFTER:
            self._next_line = now + _CALM_PAUSE
        return [one_line(f"Waiting: {count(cases[reason], 'case')}: {reason}") for reason in due]

    def _is_due(self, reason: str, now: float) -> bool:
        if reason in self._told:
            return now - self._told[reason] >= _REMIND_EVERY
        patience = _PASSING_SILENCE if reason in _NO_WORD.values() else _PASSING
        return now - self._since[reason] >= patience
