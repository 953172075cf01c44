"""What several commands need: settings, a connection, a run, its cases."""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from hpcconsole import config
from hpcconsole.base.errors import BadInput, Problem, Unreachable, describe, did_you_mean
from hpcconsole.cli import terminal

if TYPE_CHECKING:
    from hpcconsole.backends.cluster import Cluster, Clusters
    from hpcconsole.catalog.load import Catalog
    from hpcconsole.store.folders import Stored
    from hpcconsole.store.lookup import Scope
    from hpcconsole.store.model import CaseRun
    from hpcconsole.store.state import Run


def flags_of(args: Namespace) -> dict[str, str]:
    return {key: getattr(args, key) for key in config.KEYS if getattr(args, key) is not None}


def settings_of(args: Namespace) -> config.Settings:
    return config.load(args.cluster, flags_of(args))


def catalog_of(args: Namespace) -> Catalog:
    from hpcconsole.catalog.load import load

    catalog = load(args.tests)
    for note in dict.fromkeys(catalog.notes):
        terminal.warn(note)
    return catalog


def connections(*, may_ask: bool = True) -> closing[Clusters]:
    from hpcconsole.backends.cluster import Clusters
    from hpcconsole.shell.pipes import Prompter

    prompter = Prompter(terminal.ask, terminal.confirm, terminal.notify)
    return closing(Clusters(prompter if may_ask and terminal.can_ask() else None))


@contextmanager
def connected(args: Namespace, *, writes: bool = True) -> Iterator[Cluster]:
    settings = settings_of(args)
    with connections() as clusters:
        yield clusters.get(settings, ask=True, writes=writes)


def scope_of(args: Namespace) -> Scope:
    from hpcconsole.store.lookup import Scope

    return Scope.of(args.cluster, args.ssh)


def open_run(args: Namespace, name: str | None) -> Stored:
    return caught_up(scope_of(args).find(name))


def caught_up(folder: Path) -> Stored:
    """A run as it is now: with no driver at work, the records that its jobs left are read first."""
    from hpcconsole.engine.follow import Follower
    from hpcconsole.store.folders import Stored

    with connections(may_ask=False) as clusters:
        follower = Follower(Stored(folder), clusters, submits=False)
        try:
            with follower:
                while follower.wants_a_driver or (follower.driving and not follower.settled):
                    time.sleep(min(follower.step(), 0.01))
                    if follower.run.stale:
                        break
        except (Unreachable, BadInput) as error:
            terminal.warn(f"Showing what is stored; `hpcconsole wait` catches up. {error}")
        except OSError as error:
            terminal.warn(f"Showing what is stored, since no more can be: {describe(error)}.")
            return Stored(folder)  # without what could not be written
    return follower.stored


def _matching(run: Run, pattern: str) -> list[CaseRun]:
    if pattern in run.by_id:
        return [run.by_id[pattern]]
    return [c for c in run.cases if fnmatchcase(c.id, pattern) or fnmatchcase(c.test, pattern)]


def find_cases(run: Run, patterns: Sequence[str]) -> list[CaseRun]:
    found: dict[CaseRun, None] = {}
    for pattern in patterns:
        matches = _matching(run, pattern)
        if not matches:
            mend = did_you_mean(pattern, list(run.by_id)[:2000]) or " `hpcconsole show` lists them."
            raise BadInput(f"Run {run.id} has no case '{pattern}'.{mend}")
        found |= dict.fromkeys(matches)
    return list(found)


def find_case(run: Run, pattern: str | None) -> CaseRun:
    matches = find_cases(run, [pattern]) if pattern else run.cases
    if len(matches) > 1:
        some = ", ".join(case.id for case in matches[:4])
        raise BadInput(
            f"Name one case of these {len(matches):,}: {some}{'...' * (len(matches) > 4)}"
        )
    return matches[0]


def run_and_case(args: Namespace) -> tuple[Stored, str | None]:
    """A lone word is a run's id or name, or else a case of the latest, or else part of an id."""
    scope = scope_of(args)
    if args.case or not args.run or scope.is_a_name(args.run):
        return caught_up(scope.find(args.run)), args.case
    word, latest = args.run, scope.find(None)
    if scope.ids_with(word) and not _has_case(latest, word):
        return caught_up(scope.find(word)), None
    stored = caught_up(latest)
    if word[0].isdigit() and not _matching(stored.run, word):
        raise BadInput(f"There is no run or case '{word}'. `hpcconsole runs` and `show` list them.")
    return stored, word


def _has_case(folder: Path, word: str) -> bool:
    from hpcconsole.store.folders import Stored

    with suppress(Problem):
        return bool(_matching(Stored(folder).run, word))
    return False
