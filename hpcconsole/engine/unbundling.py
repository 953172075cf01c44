"""Stores the run in a bundle as a new run that has ended, and that leads to no cluster."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace as replace_settings
from pathlib import Path

from msgspec.structs import replace

from hpcconsole.base.errors import BadInput, Problem, describe
from hpcconsole.base.text import one_line
from hpcconsole.config import Settings
from hpcconsole.diagnosis.burn_in.ledger import Ending
from hpcconsole.diagnosis.causes import BundledEarly
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.bundle_limits import Budget
from hpcconsole.store import bundle, burn_in, folders, header
from hpcconsole.store.bundle import Bundle, Damaged
from hpcconsole.store.events import (
    Concluded,
    Defined,
    Event,
    Judged,
    RoundsEnded,
    SettingsChanged,
)
from hpcconsole.store.fleet import judge_run
from hpcconsole.store.folders import Stored
from hpcconsole.store.journal import Position, Reader, Writer
from hpcconsole.store.model import Blob, Options, Origin
from hpcconsole.store.rewriting import Rewriter
from hpcconsole.store.state import Run

_COMMIT_BYTES = 32 << 20
_COMMIT_EVENTS = 50_000
_LONGEST_NAME = 100


def has_bundle(files: Sequence[Path]) -> bool:
    try:
        return any(map(bundle.is_bundle, files))
    except OSError as error:
        raise BadInput(f"{describe(error)}.") from None


def import_bundle(path: Path, cluster: str, check: Callable[[Run, Path], None]) -> Stored:
    """Returns the new run. If `check` raises, nothing is stored.

    With no `cluster`, the run is filed apart from yours, even from those of a cluster of the same
    name. So it cannot become their history, their `previous` or their baseline.
    """
    with bundle.opened(path) as source:
        origin, head = _plain(source.manifest.origin), source.manifest.header
        name = cluster or f"imported:{origin.cluster}".removesuffix(":")
        settings, options = _disarmed(head.settings, name), _options(head.options, origin)
        run = Run(folders.new_id(), min(head.created, time.time()), settings, options)
        with folders.creating(run.id, settings, options) as (draft, journal):
            header.write(draft, header.Header(header.FORMAT, run.created, settings, options))
            try:
                run.apply(next(Reader(draft).events()))  # the lease, which a replay counts too
                _copy(source, run, journal)
                _bring_to_an_end(run, journal)
                if not run.finished:
                    raise Damaged("its run cannot be brought to an end")
                check(run, draft)
            except (Damaged, OSError, *bundle.DAMAGE):
                raise
            except Exception as error:  # well-formed events can still contradict each other
                why = str(error) if isinstance(error, Problem) else repr(error)
                raise Damaged(f"its run does not hold together ({one_line(why, 200)})") from None
            journal.commit()
            written = Position(journal.tenure, journal.size)
    return Stored(folders.root() / run.id, known=(run, written))


def _plain(origin: Origin) -> Origin:
    if not re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{1,16}", origin.id, re.ASCII):
        raise Damaged("its run has no valid id")
    cluster, name = (one_line(text, _LONGEST_NAME) for text in (origin.cluster, origin.name))
    return Origin(origin.id, cluster, name)


def _disarmed(settings: Settings, name: str) -> Settings:
    """`from_bundle` is the guard. Leaving out the way to the cluster is a second one."""
    scheduler = one_line(settings.scheduler, _LONGEST_NAME)
    return replace_settings(
        settings, name=name, scheduler=scheduler, ssh="", ssh_config="", from_bundle=True
    )


def _options(options: Options, origin: Origin) -> Options:
    """Without what names a file or a run here, or would get into the commands that we suggest."""
    title = options.title if options.origin else f"{options.title} (bundle of {origin.id})"
    title = one_line(title, 3 * _LONGEST_NAME)
    pointing_nowhere = replace(options, tests=(), config="", flags=(), against="")
    return replace(pointing_nowhere, title=title, origin=origin, allow_admin=False)


def _copy(source: Bundle, run: Run, journal: Writer) -> None:
    budget, unwritten = Budget(), 0

    def keep(data: bytes) -> Blob:
        nonlocal unwritten
        blob = journal.keep(data)
        unwritten += len(data)
        if unwritten > _COMMIT_BYTES:
            journal.commit()
            unwritten = 0
        return blob

    with source.copying_data(keep) as copy_blob:
        rewrite = Rewriter(
            {Blob: copy_blob, Settings: lambda each: _disarmed(each, run.settings.name)},
            kept_fields=("cases", "metrics", "diagnosis", "verdict"),  # large, and free of both
        )
        for event in source.events():
            if isinstance(event, bundle.LEFT_OUT):
                continue
            budget.charge(event, run)
            _add(_without_paths(rewrite(event)), run, journal)
            if not run.version % _COMMIT_EVENTS:
                journal.commit()
    if not run.cases:
        raise Damaged("its run has no cases")


def _without_paths(event: Event) -> Event:
    if isinstance(event, Defined):
        return replace(event, source="", files="")
    return replace(event, flags=()) if isinstance(event, SettingsChanged) else event


def _bring_to_an_end(run: Run, journal: Writer) -> None:
    """A run that has ended needs no driver, so nothing is ever submitted or cancelled for it."""
    if run.finished:
        return
    verdict = Verdict(Status.CANCELLED, BundledEarly())
    for attempt in list(run.live):
        _add(Concluded(attempt.case.index, attempt.number, time.time(), verdict), run, journal)
    if run.undiagnosed:
        diagnosis, _ = judge_run(run, may_retest=False)
        _add(Judged(diagnosis), run, journal)
    if run.burn_in:
        run.cancelled = True
        ledger = burn_in.folded(run, 0)
        ending = run.burn_in.ending or Ending.CANCELLED
        _add(RoundsEnded(ledger, ending, burn_in.diagnose(run, ledger, run.by_id)), run, journal)


def _add(event: Event, run: Run, journal: Writer) -> None:
    run.apply(event)
    journal.add(event)
