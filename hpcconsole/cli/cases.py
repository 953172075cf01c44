"""From the words on a command line to the cases of a stored run."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from hpcconsole.base.errors import BadInput, Problem, did_you_mean

if TYPE_CHECKING:
    from hpcconsole.api import Client, RunHandle
    from hpcconsole.store.model import CaseRun
    from hpcconsole.store.state import Run


def _matching(run: Run, pattern: str) -> list[CaseRun]:
    if pattern in run.by_id:
        return [run.by_id[pattern]]
    return [c for c in run.cases if fnmatchcase(c.id, pattern) or fnmatchcase(c.test, pattern)]


def find_cases(run: Run, patterns: Sequence[str]) -> list[CaseRun]:
    """By id, or by a glob on ids or test names. With no pattern: all but the retests."""
    if not patterns:
        return [case for case in run.cases if not case.retest]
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
        if len(matches) > 4:
            some += "..."
        raise BadInput(f"Name one case of these {len(matches):,}: {some}")
    return matches[0]


def run_and_case(client: Client, args: Namespace) -> tuple[RunHandle, str | None]:
    """A lone word is a run's id or name, or else a case of the latest, or else part of an id."""
    runs, word = client.runs, args.run
    if args.case or not word or runs.scope.is_a_name(word):
        return runs.open(word), args.case
    latest = runs.find()
    if runs.scope.ids_with(word) and not _has_case(latest, word):
        return runs.open(word), None
    latest.catch_up()
    if word[0].isdigit() and not _matching(latest.run, word):
        raise BadInput(f"There is no run or case '{word}'. `hpcconsole runs` and `show` list them.")
    return latest, word


def _has_case(handle: RunHandle, word: str) -> bool:
    with suppress(Problem):
        return bool(_matching(handle.run, word))
    return False
