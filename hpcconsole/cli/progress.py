"""Follows a run on the command line."""

import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from hpcconsole.backends.cluster import Clusters
from hpcconsole.base.errors import LoginLapsed, LoginNeeded, Unreachable, describe
from hpcconsole.cli import terminal
from hpcconsole.cli.terminal import say, say_status, warn
from hpcconsole.diagnosis.status import BAD, Status, succeeded, tally
from hpcconsole.engine.follow import Follower, has_held_back_work
from hpcconsole.reports import summary, waiting
from hpcconsole.store.model import Attempt
from hpcconsole.store.state import Run

PATIENCE = 15 * 60
_PATIENCE_UNATTENDED = 24 * 3600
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
            case = attempt.case
            # In a sweep a pass is not the last word: diagnosis may yet find it an outlier.
            quiet = case.status is Status.PASSED and (
                run.hardware or len(run.cases) > _EVERY_PASS_UP_TO
            )
            if attempt is case.last and not quiet and not case.retest:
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


def report(run: Run, attempts: Sequence[Attempt] = ()) -> int:
    """The closing lines, and the whole run's exit status."""
    _Printer(run).verdicts(run, attempts)
    say(summary.headline(run))
    for line in summary.conclusions(run):
        say(line)
    if run.findings.bad_nodes or run.findings.bad_links:
        warn("`hpcconsole suspects` has the evidence.")
    elif any(run.counts[status] for status in BAD) and run.settings.scheduler:
        warn("`hpcconsole logs CASE` prints a case's output; `hpcconsole rerun` tries again.")
    elif not run.counts[Status.PASSED] and run.finished:
        warn("No case passed, so the run does not count as passed.")
    return 0 if succeeded(run.counts) else 1


def follow(follower: Follower, clusters: Clusters, seen: int = 0) -> int:
    """`seen` is how many of the run's verdicts are old news."""
    printer = _Printer(follower.run)
    try:
        with _stoppable() as stopped, follower:
            while not (follower.done or stopped()):
                try:
                    seen = _until_login(follower, printer, seen, stopped)
                except LoginLapsed as error:
                    if not clusters.prompter:
                        raise
                    warn(str(error))
                    clusters.get(follower.run.settings, ask=True)
    finally:
        if not follower.done:
            _parting(follower.run)
    if not follower.done:
        return 130
    run = follower.run
    printer.verdicts(
        run, [run.by_id[key].last for key in run.findings.outliers | run.findings.doubts]
    )
    return report(run)


def _until_login(
    follower: Follower, printer: _Printer, seen: int, stopped: Callable[[], bool]
) -> int:
    told = ""
    waits = waiting.Waits()
    with _bar() as update:
        while not (follower.done or stopped()):
            delay, trouble = _step(follower, PATIENCE)
            run = follower.run
            printer.verdicts(run, [a for a in run.concluded[seen:] if not a.finding])
            seen = len(run.concluded)
            if trouble != told:
                warn(trouble or "In touch again.")
                told = trouble
            for line in waits.news(run, time.monotonic()):
                warn(line)
            update(run, waits.commonest)
            time.sleep(0 if follower.done else delay)
    return seen


def _step(follower: Follower, patience: float) -> tuple[float, str]:
    """How long to wait, and what is wrong. Gives up once that has gone on too long."""
    delay = follower.step()
    stale = follower.run.stale
    if stale and follower.driving and time.time() - stale[0] > patience:
        raise Unreachable(summary.staleness(*stale))
    return delay, summary.staleness(*stale) if stale else ""


def follow_silently(follower: Follower) -> int:
    """For the background process, which has nobody to tell and no reason to hurry."""
    began = time.monotonic()
    with _stoppable() as stopped, follower:
        while not (follower.done or stopped()):
            try:
                time.sleep(_step(follower, _PATIENCE_UNATTENDED)[0])
            except (Unreachable, OSError) as error:
                hopeless = isinstance(error, LoginNeeded) or not follower.stored.folder.exists()
                if hopeless or time.monotonic() - began > _PATIENCE_UNATTENDED:
                    raise Unreachable(describe(error)) from None
                time.sleep(15)
    return 0


def _parting(run: Run) -> None:
    held = ""
    if has_held_back_work(run):
        held = " Jobs not yet submitted go in only while it is followed."
    warn(
        f"\nStopped waiting: {tally(run.counts)}. The jobs go on.{held}\n"
        f"  hpcconsole wait {run.id}\n  hpcconsole cancel {run.id}"
    )


@contextmanager
def _stoppable() -> Iterator[Callable[[], bool]]:
    """The first signal stops at the end of a tick, so that no work is left half done."""
    received: list[int] = []

    def note(number: int, _frame: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    numbers = [
        n
        for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _bar() -> Iterator[Callable[[Run, str], None]]:
    if not (sys.stderr.isatty() and sys.stdout.isatty()):
        yield lambda run, why: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
    from rich.table import Column

    words = TextColumn(
        "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
    )
    console = Console(stderr=True, soft_wrap=True, no_color=not terminal.colourful())
    columns = (BarColumn(16), TimeElapsedColumn(), words)
    with Progress(
        *columns, console=console, transient=True, expand=True, auto_refresh=False
    ) as bar:
        task = bar.add_task("")
        drawn = 0.0

        def update(run: Run, why: str) -> None:
            nonlocal drawn
            if time.monotonic() - drawn < 0.1:
                return
            drawn, total = time.monotonic(), run.counts.total()
            text = tally(run.counts)
            if run.cases[-1].retest and run.live:
                text += "; retesting suspects"
            if why:
                text += f": {why}"
            bar.update(
                task, total=total, completed=total - run.unfinished, description=text, refresh=True
            )

        yield update
