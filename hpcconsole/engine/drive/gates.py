"""`needs`: holds attempts until the cases that they need have a verdict."""

from collections.abc import Iterator

from msgspec import Struct

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import LIVE, Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.needs import Needs
from hpcconsole.store.model import Attempt, CaseRun
from hpcconsole.store.state import Run


class _Gate(Struct):
    needed: list[CaseRun]
    open_cases: list[CaseRun]
    """The needed cases that had no verdict at the last look."""
    attempts: dict[Attempt, None] = {}


class Gates:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._needs: Needs | None = None
        self._cases = 0
        self._gates: dict[tuple[tuple[str, ...], tuple[str, ...]], _Gate] = {}

    def hold(self, attempt: Attempt, tests: tuple[str, ...]) -> None:
        key = (tests, attempt.case.nodes)
        if key not in self._gates:
            if self._needs is None or self._cases != len(self._run.cases):  # a check adds some
                self._needs, self._cases = Needs(self._run), len(self._run.cases)
            needed = self._needs.of(*key)
            self._gates[key] = _Gate(needed, list(needed))
        self._gates[key].attempts[attempt] = None

    def opened(self) -> Iterator[tuple[Attempt, Verdict | None]]:
        """Attempts that wait no longer, with a verdict for those that must not run."""
        for key, gate in list(self._gates.items()):
            while gate.open_cases and gate.open_cases[-1].status not in LIVE:
                gate.open_cases.pop()
            if not gate.open_cases:  # unless one was rerun in the meantime
                gate.open_cases = [case for case in gate.needed if case.status in LIVE]
            if gate.open_cases:
                continue
            del self._gates[key]
            tests, _ = key
            blocked = _blocked(tests, gate.needed)
            for attempt in gate.attempts:
                yield attempt, blocked


def _blocked(tests: tuple[str, ...], needed: list[CaseRun]) -> Verdict | None:
    if absent := set(tests) - {case.test for case in needed}:  # a rerun after the file was edited
        return Verdict(Status.ERROR, causes.NeedsAbsent(min(absent)))
    for case in needed:
        if case.status != Status.PASSED:
            return Verdict(Status.SKIPPED, causes.NeedsUnmet(case.id, case.status))
    return None
