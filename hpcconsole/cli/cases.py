"""From the words on a command line to the cases of a stored run."""

from __future__ import annotations

import fnmatch
import re
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from hpcconsole.base.errors import BadInput, Problem, did_you_mean

if TYPE_CHECKING:
    from hpcconsole.api import Client, RunHandle
    from hpcconsole.store.model import CaseRun
    from hpcconsole.store.state import Run


def _matching(ids: Sequence[str], tests: Sequence[str], pattern: str) -> list[int]:
    if pattern in ids:
        return [ids.index(pattern)]
    fits = re.compile(fnmatch.translate(pattern)).match
    fitting_tests = set(filter(fits, set(tests)))
    return [index for index, case in enumerate(ids) if tests[index] in fitting_tests or fits(case)]


def _chosen(
    run_id: str, patterns: Sequence[str], ids: Sequence[str], tests: Sequence[str]
) -> list[int]:
    by_id = {case: index for index, case in enumerate(ids)} if len(patterns) > 1 else {}
    found: dict[int, None] = {}
    for pattern in patterns:
        matches = [by_id[pattern]] if pattern in by_id else _matching(ids, tests, pattern)
        if not matches:
            mend = did_you_mean(pattern, ids[:2000]) or " `hpcconsole show` lists them."
            raise BadInput(f"Run {run_id} has no case '{pattern}'.{mend}")
        found |= dict.fromkeys(matches)
    return list(found)


def find_cases(run: Run, patterns: Sequence[str]) -> list[CaseRun]:
    """By id, or by a glob on ids or test names. With no pattern: all but the retests."""
    if not patterns:
        return [case for case in run.cases if not case.retest]
    ids, tests = [case.id for case in run.cases], [case.test for case in run.cases]
    return [run.cases[index] for index in _chosen(run.id, patterns, ids, tests)]


def load_cases(handle: RunHandle, patterns: Sequence[str]) -> tuple[Run, list[CaseRun]]:
    """Like `find_cases`, with the run. Of a large one, it loads no other cases."""
    if not patterns:
        return handle.run, find_cases(handle.run, patterns)
    return handle.some_cases(partial(_chosen, handle.id, patterns))


def load_case(handle: RunHandle, pattern: str | None) -> tuple[Run, CaseRun]:
    def the_one(ids: Sequence[str], tests: Sequence[str]) -> Sequence[int]:
        matches = _chosen(handle.id, [pattern], ids, tests) if pattern else range(len(ids))
        if len(matches) > 1:
            some = ", ".join(ids[index] for index in matches[:4])
            if len(matches) > 4:
                some += "..."
            raise BadInput(f"Name one case of these {len(matches):,}: {some}")
        return matches

    run, (case,) = handle.some_cases(the_one)
    return run, case


def run_and_case(client: Client, args: Namespace) -> tuple[RunHandle, str | None]:
    """A lone word is a run's id or name, or else a case of the latest, or else part of an id."""
    runs, word = client.runs, args.run
    if args.case or not word or runs.scope.is_a_name(word):
        return runs.open(word), args.case
    latest = runs.find()
    if runs.scope.ids_with(word) and not _has_case(latest, word):
        return runs.open(word), None
    latest.catch_up()
    if word[0].isdigit() and not _has_case(latest, word):
        raise BadInput(f"There is no run or case '{word}'. `hpcconsole runs` and `show` list them.")
    return latest, word


def _has_case(handle: RunHandle, word: str) -> bool:
    with suppress(Problem):
        _, found = handle.some_cases(lambda ids, tests: _matching(ids, tests, word)[:1])
        return bool(found)
    return False
