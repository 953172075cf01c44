"""One stored run: follow it, rerun it, cancel it, or take a snapshot of it.

The engine is imported where it is used: a run that is answered from its cache needs none of it.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from hpcconsole.api.following import Following
from hpcconsole.api.logins import Logins
from hpcconsole.api.user import Declined, User
from hpcconsole.base.errors import BadInput, LoginNeeded, Problem, Unreachable, describe
from hpcconsole.diagnosis.status import LIVE
from hpcconsole.store import answers
from hpcconsole.store.cache import Cache, Miss

if TYPE_CHECKING:
    from hpcconsole.api.snapshot import Snapshot
    from hpcconsole.readers.metrics import Series
    from hpcconsole.store.checkpoint import Chooser
    from hpcconsole.store.logs import Log
    from hpcconsole.store.model import Attempt, CaseRun
    from hpcconsole.store.state import Run

T = TypeVar("T")
_UNATTENDED_PATIENCE = 24 * 3600
_UNATTENDED_RETRY = 15
_CANCEL_PATIENCE = 120
_CANCEL_IS_STORED = "The cancel is stored, and `hpcconsole wait` sees it through."


class Forced(NamedTuple):
    """A cancel that no driver could carry out, so that the jobs were ended directly."""

    why: str
    outcome: str
    stored: bool


class RunHandle(Following):
    """It belongs to one thread. Other threads read a `snapshot`, or open a handle of their own."""

    has_standby = False

    @property
    def id(self) -> str:
        return self.folder.name

    def snapshot(self) -> Snapshot:
        from hpcconsole.api.snapshot import Snapshot

        return Snapshot(self.folder)

    @property
    def finished(self) -> bool:
        return self._is_at_rest() or self.run.finished

    def _is_at_rest(self) -> bool:
        """Whether it has not been loaded, and the cache can stand in for it."""
        return not (self._stored or self._opened) and answers.is_at_rest(self.folder)

    def recall(self, question: answers.Question[T], *args: object) -> T:
        """`question(run, *args)`. A large run that has ended keeps the answer: see `answers`."""
        return answers.recall(self.folder, lambda: self.stored, question, *args)

    def some_cases(self, choose: Chooser) -> tuple[Run, list[CaseRun]]:
        """The run, and the chosen cases. Of a large run that has ended, it loads only those."""
        if self._is_at_rest():
            from hpcconsole.store import checkpoint

            with suppress(Miss):
                return checkpoint.load_some(Cache(self.folder), choose, lambda: self.run)
        cases = self.run.cases
        indexes = choose([case.id for case in cases], [case.test for case in cases])
        return self.run, [cases[index] for index in indexes]

    def log_in(self, *, writes: bool = True) -> None:
        self._logins.cluster(self.run.settings, writes=writes)

    def pick_up(self, *, writes: bool = True) -> None:
        """Logs in now if following would, so that no question comes in the midst of the output."""
        from hpcconsole.engine.follow import wants_a_driver

        if wants_a_driver(self.stored):
            self.log_in(writes=writes)

    def catch_up(self) -> None:
        """With no driver at work, reads the records that the jobs left. It submits nothing."""
        if self._is_at_rest():
            return
        from hpcconsole.engine.follow import Follower, wants_a_driver

        if not wants_a_driver(self.stored):
            return
        # Connections of its own, which ask nothing and leave no refused login behind.
        with closing(Logins(User())) as logins:
            follower = Follower(self.stored, logins.clusters, submits=False)

            def caught_up() -> bool:
                busy = follower.wants_a_driver or (follower.driving and not follower.settled)
                return bool(follower.run.stale) or not busy

            warn = self._logins.user.warn
            try:
                Following(self.folder, logins, follower).follow(until=caught_up, longest_pause=0.01)
            except (Unreachable, BadInput) as error:
                warn(f"Showing what is stored; `hpcconsole wait` catches up. {error}")
            except OSError as error:
                warn(f"Showing what is stored, since no more can be: {describe(error)}.")
                self.forget()  # what could not be written
                return
        self._opened, self._stored = None, follower.stored

    def follow_unattended(self) -> None:
        """For the background process, which has nobody to tell and no reason to hurry."""
        began = time.monotonic()

        def note_contact() -> None:  # a burn-in goes on for longer than the patience lasts
            nonlocal began
            if not self.run.stale:
                began = time.monotonic()

        def try_again(error: Exception) -> float:
            if not isinstance(error, Unreachable | OSError):
                raise error
            hopeless = isinstance(error, LoginNeeded) or not self.folder.exists()
            if hopeless or time.monotonic() - began > _UNATTENDED_PATIENCE:
                raise Unreachable(describe(error)) from None
            return _UNATTENDED_RETRY

        self.follow(each_step=note_contact, on_error=try_again, patience=_UNATTENDED_PATIENCE)

    def detach(self) -> None:
        """Submits what can go now, and leaves the rest to a background process."""
        self.follow(until=lambda: self._follower.settled or bool(self.run.stale))
        if not self.hand_over() and self.has_held_back_work():
            self._logins.user.warn(
                "Some jobs are held back, and go in only while `hpcconsole wait` runs."
            )

    def hand_over(self) -> bool:
        """Starts a background process to follow the run, if it needs one that can log in."""
        from hpcconsole.engine.follow import carry_on_in_background

        if self.run.finished or not self._logins.is_unaided(self.run.settings):
            return False
        carry_on_in_background(self.id)
        return True

    def keep_a_standby(self) -> None:
        """Once it drives a burn-in, leaves a background process to take over if this one dies."""
        if self.drove and not self.has_standby and self.run.burn_in and not self.run.burn_in.ending:
            self.has_standby = self.hand_over()

    def has_held_back_work(self) -> bool:
        """Whether more jobs are to come, which go in only while the run is followed."""
        from hpcconsole.engine.follow import has_held_back_work

        return has_held_back_work(self.run)

    def rerun(
        self,
        cases: Sequence[CaseRun] | None = None,
        *,
        tests: Sequence[Path] = (),
        flags: Mapping[str, str] | None = None,
        same_nodes: bool = False,
        retries: int = 0,
        allow_admin: bool = False,
        to_detach: bool = False,
        ask_above: int | None = None,
    ) -> int:
        """Asks for new attempts, by default of the failed cases, and returns how many.

        They go in once the run is followed or detached. More than `ask_above` need a yes.
        """
        from hpcconsole.engine.rerun import Rerun, failed_cases

        run, user = self.run, self._logins.user
        chosen = failed_cases(run) if cases is None else self._own(cases)
        again = Rerun(run, chosen, tests, flags, self._logins.cluster)
        for note in again.notes:
            user.warn(note)
        if not again.cases:
            return 0
        is_many = ask_above is not None and len(again.cases) > ask_above
        if is_many and not user.confirm(f"Rerun {len(again.cases):,} cases?"):
            raise Declined("Not rerun.")
        if not allow_admin:
            user.require_consent(again.admin_changes())
        self.log_in()
        if to_detach and retries:
            self._logins.require_unaided(run.settings)
        again.post(self.folder, same_nodes=same_nodes, retries=retries)
        return len(again.cases)

    def resume(self, *, tests: Sequence[Path] = (), flags: Mapping[str, str] | None = None) -> bool:
        """For when `rerun` has no case: asks for those that a cancel kept from being made."""
        from hpcconsole.engine.rerun import Rerun, is_cut_short

        if not is_cut_short(self.run):
            return False
        again = Rerun(self.run, [], tests, flags, self._logins.cluster)
        self.log_in()
        again.post(self.folder)
        return True

    def can_cancel(self, cases: Sequence[CaseRun] | None = None) -> bool:
        if cases is None:
            return not self.run.finished
        return any(case.status in LIVE for case in self._own(cases))

    def cancel(
        self, cases: Sequence[CaseRun] | None = None, *, stored: Callable[[], object] = lambda: None
    ) -> Forced | None:
        """Cancels the cases, and returns once they have ended. `stored` is called on the way.

        None cancels the whole run: no retry or retest follows. Any list of cases leaves those be.
        """
        from hpcconsole.engine import cancelling
        from hpcconsole.store import requests

        whole_run = cases is None
        chosen = self.run.cases if cases is None else self._own(cases)
        live = [case for case in chosen if case.status in LIVE]
        try:
            requests.cancel(self.folder, live, whole_run=whole_run)
            stored()
            if self._await_cancel(live, whole_run=whole_run):
                return None
            why, is_stored = "The run's driver has not taken up the cancel.", True
        except OSError as error:
            why, is_stored = f"The cancel cannot be stored: {describe(error)}.", False
        except Unreachable as error:
            raise Unreachable(f"{error} {_CANCEL_IS_STORED}") from None
        cluster = self._logins.cluster(self.run.settings, writes=False)
        outcome = cancelling.end_jobs(self.folder, cluster, live, whole_run=whole_run)
        return Forced(why, outcome, is_stored)

    def _await_cancel(self, cases: list[CaseRun], *, whole_run: bool) -> bool:
        """Returns False if another process drives the run, and does not take the cancel up."""
        from hpcconsole.engine import cancelling
        from hpcconsole.store import requests

        # In reverse, so that the last to end is the first to be looked at.
        attempts = [(case.index, case.last.number) for case in reversed(cases)]
        began, ignored, first_round = time.monotonic(), False, self.run.round

        def is_over() -> bool:
            nonlocal ignored
            run, driving = self.run, self._follower.driving
            pending = bool(requests.pending(self.folder))
            if run.burn_in and whole_run:
                going = not run.finished
            else:
                states = (run.cases[case].attempts[n - 1].status for case, n in attempts)
                going = run.round == first_round and any(state in LIVE for state in states)
            if not (pending or going or (driving and whole_run)):
                return True
            waited = time.monotonic() - began
            if waited > _CANCEL_PATIENCE:
                why = run.stale[1] if run.stale else "The jobs are slow to end."
                raise Problem(f"{_CANCEL_IS_STORED} {why}")
            ignored = pending and not driving and waited > cancelling.PATIENCE
            return ignored

        self.pick_up(writes=False)
        self.follow(until=is_over)
        return not ignored

    def _own(self, cases: Sequence[CaseRun]) -> list[CaseRun]:
        """The cases may be a snapshot's, or another handle's."""
        run = self.run
        if run.burn_in:  # and they may be of the round before
            return [run.by_id[case.id] for case in cases if case.id in run.by_id]
        return [run.cases[case.index] for case in cases]

    def log(self, run: Run, attempt: Attempt, stream: str, stage: int | None = None) -> Log:
        """`run` and `attempt` are this handle's or a snapshot's, and the log grows with those."""
        from hpcconsole.store.logs import of_attempt

        return of_attempt(
            self.folder, run, attempt, stream, lambda: self._logins.shell(run.settings), stage
        )

    def live_metrics(self, run: Run, attempt: Attempt) -> Callable[[], list[Series]]:
        """A function that reads on in a running attempt's log, and returns its metrics so far."""
        from hpcconsole.engine.live import LiveMetrics

        metrics = LiveMetrics(run, attempt)
        return lambda: metrics.update(self._logins.shell(run.settings))
