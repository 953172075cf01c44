"""Follows a run on the command line."""

from __future__ import annotations

import signal
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from hpcconsole.base.errors import LoginLapsed
from hpcconsole.cli.terminal import say, say_status, warn
from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.status import BAD, Status, none_tested, tally
from hpcconsole.reports import standing, summary, waiting
from hpcconsole.store.model import Attempt
from hpcconsole.store.state import Run

if TYPE_CHECKING:
    from hpcconsole.api import RunHandle, User
    from hpcconsole.cli.bar import Bar
    from hpcconsole.reports.burn_in import RoundNews
    from hpcconsole.reports.check_news import News

_PATIENCE = 15 * 60
_EVERY_PASS_UP_TO = 60
_MOST_LINES = 200


class _Printer:
    """A line for each verdict, and each piece of advice once."""

    def __init__(self, run: Run) -> None:
        self._width = min(40, max(len(case.id) for case in run.cases))
        self._advised: set[str] = set()
        self._lines = 0

    def verdicts(self, run: Run, attempts: Sequence[Attempt]) -> None:
        for attempt in attempts:
            if _is_news(run, attempt):
                self._verdict(run, attempt)
        with suppress(BrokenPipeError):
            sys.stdout.flush()

    def _verdict(self, run: Run, attempt: Attempt) -> None:
        self._lines += 1
        if self._lines == _MOST_LINES + 1:
            say("... `hpcconsole show` lists the rest.")
        if self._lines > _MOST_LINES:
            return
        say_status(attempt.case.status, summary.case_line(attempt.case, self._width))
        for kind, line in summary.explanation(run, attempt):
            if kind != "log" and line not in self._advised:
                self._advised.add(line)
                say(f"{'':10}{line}")


def _is_news(run: Run, attempt: Attempt) -> bool:
    case = attempt.case
    if attempt is not case.last or case.retest:
        return False
    if attempt.status is Status.PASSED:  # of a sweep's passes, the diagnosis has the last word
        return not (run.hardware or run.round > 1) and len(run.cases) <= _EVERY_PASS_UP_TO
    if run.options.check and case.nodes and attempt.kind is Kind.SKIP:
        return False  # its answer says what was not tested
    return not (case.nodes and attempt.kind is Kind.UNTESTED)  # it lists those, by their reason


def report(run: Run, attempts: Sequence[Attempt] = ()) -> int:
    """The closing lines, and the whole run's exit status."""
    _Printer(run).verdicts(run, attempts)
    say(summary.headline(run))
    for line in summary.conclusions(run):
        say(line)
    if run.hardware:
        from hpcconsole.cli.findings import say_diagnosis

        say_diagnosis(run, sys.stdout, brief=True)
    if run.diagnosis and run.diagnosis.findings:
        warn("`hpcconsole suspects` lists the bad nodes, and how to reproduce each finding.")
    elif any(run.counts[status] for status in BAD) and run.has_cluster:
        again = "`hpcconsole rerun` tries again"
        if run.burn_in:
            again = "no rerun takes a failure back, so start a new burn-in after the repair"
        warn(f"`hpcconsole logs CASE` prints a case's output; {again}.")
    elif not run.counts[Status.PASSED] and run.finished:
        warn("No case passed, so the run does not count as passed.")
    elif run.finished and run.diagnosis and none_tested(run.diagnosis.counts()):
        warn("Every node is untested, so the run does not count as passed.")
    return 0 if standing.passed(run) else 1


class _Commentary:
    """What is said after each step: new verdicts, trouble with the link, and why cases wait."""

    def __init__(self, handle: RunHandle, seen: int, bar: Bar | None) -> None:
        self.printer = _Printer(handle.run)
        self._handle = handle
        self._seen = seen
        self._bar = bar
        self._waits = waiting.Waits()
        self._trouble = ""
        self._news: News | None = None
        self._round = handle.run.round
        self._rounds: RoundNews | None = None
        if handle.run.burn_in:
            from hpcconsole.reports import burn_in

            self._rounds = burn_in.RoundNews(handle.run)
        if handle.run.options.check:
            from hpcconsole.reports import check_news

            self._news = check_news.News(handle.run, is_rerun=seen > 0)

    def update(self) -> None:
        run = self._handle.run
        if self._rounds and run.round != self._round:
            self._round, self._seen = run.round, 0
            if line := self._rounds.line(run, time.monotonic()):
                warn(line)
        self.printer.verdicts(run, run.concluded[self._seen :])
        self._seen = len(run.concluded)
        if self._news and run.round <= 1:
            self._say_news(self._news, run)
        trouble = summary.staleness(*run.stale) if run.stale else ""
        if trouble != self._trouble:
            warn(trouble or "In touch again.")
            self._trouble = trouble
        for line in self._waits.news(run, time.monotonic()):
            warn(line)
        self._handle.keep_a_standby()
        if self._bar:
            self._bar.show()
            self._bar.update(run, self._waits.commonest)

    def _say_news(self, news: News, run: Run) -> None:
        from hpcconsole.cli.findings import say_entries

        if entries := news.findings(run):
            self.hide_bar()
            say_entries(entries, sys.stdout)
        if line := news.progress(run):
            warn(line)

    def hide_bar(self) -> None:
        """Until the next update."""
        if self._bar:
            self._bar.hide()


def follow(handle: RunHandle, user: User, args: Namespace, seen: int = 0) -> int:
    """Returns the exit status. `seen` is how many of the run's verdicts are old news."""
    handle.pick_up()
    commentary = _Commentary(handle, seen, None if args.debug else _bar())

    def log_in_again(error: Exception) -> float:
        if not (isinstance(error, LoginLapsed) and user.present):
            raise error
        commentary.hide_bar()
        warn(str(error))
        handle.log_in()
        return 0

    ended = False
    try:
        with stopped_by_signals(handle):
            ended = handle.follow(
                each_step=commentary.update, on_error=log_in_again, patience=_PATIENCE
            )
    finally:
        commentary.hide_bar()
        if not ended:
            _say_how_to_go_on(handle)
    if not ended:
        return 130
    return report(handle.run)


def _bar() -> Bar | None:
    if not (sys.stderr.isatty() and sys.stdout.isatty()):
        return None
    from hpcconsole.cli.bar import Bar

    return Bar()


def _say_how_to_go_on(handle: RunHandle) -> None:
    text = f"\nStopped waiting: {tally(handle.run.counts)}. The jobs go on."
    if handle.has_standby:
        text += " So does the burn-in, in the background."
    elif handle.has_held_back_work():
        text += " Jobs not yet submitted go in only while it is followed."
    warn(f"{text}\n  hpcconsole wait {handle.id}\n  hpcconsole cancel {handle.id}")


@contextmanager
def stopped_by_signals(handle: RunHandle) -> Iterator[None]:
    """The first signal stops the following after its step, and a second one at once."""
    signalled = False

    def stop(_number: int, _frame: object) -> None:
        nonlocal signalled
        if signalled:
            raise KeyboardInterrupt
        signalled = True
        handle.stop()

    # Under nohup, a hangup stays ignored.
    heeded = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, *heeded)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
