"""Cases' parameters: which ones vary, and their values as numbers."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.base.units import parse_duration, parse_size
from hpcconsole.store.model import Attempt, CaseRun

NODES = "nodes"
_LARGEST = 1e300
_PLAIN_NUMBER = lazy_regex(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = lazy_regex(r"\d{1,3}([,_]\d{3})+")
_FRACTIONS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_COUNTS_WORKERS = lazy_regex(
    r"(^|[._])(n|num|nr)?_?(nodes?|hosts|(mpi)?(tasks?|ranks?|proc(esse)?s?)|np|ppn|threads?|cores?"
    r"|cpus?|gpus?|devices|workers|clients|jobs)(_count|_per_(node|task|rank|socket))?$",
    re.IGNORECASE,
)
_WORKER_KEYS = ("nodes", "tasks", "tasks_per_node", "cpus_per_task", "gpus", "gpus_per_node")


def with_defaults(attempt: Attempt) -> dict[str, str]:
    """Its case's own parameters, and those that its test gives all cases."""
    defaults = attempt.definition.table.get("params")
    if not isinstance(defaults, dict):
        return attempt.case.params
    return {name: _as_text(value) for name, value in defaults.items()} | attempt.case.params


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def value_of(case: CaseRun, name: str) -> str | None:
    """Where `nodes` is no parameter, it is the number of nodes that the case ran on."""
    if name in case.params:
        return case.params[name]
    value = with_defaults(case.last).get(name)
    if value is None and name == NODES and case.last.nodes:
        return str(len(case.last.nodes))
    return value


def varying(cases: Iterable[CaseRun]) -> dict[str, set[str]]:
    """The parameters that have several values within a test, and those values."""
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for case in cases:
        for name, value in case.params.items():
            values[case.test, name].add(value)
    found: dict[str, set[str]] = defaultdict(set)
    for (_, name), own in values.items():
        if len(own) > 1:
            found[name] |= own
    return dict(found)


def named(cases: Sequence[CaseRun], word: str) -> str:
    """The parameter that the user means, in any letter case, and without a prefix such as `env.`"""
    tests = {case.last.definition.digest: case for case in cases}.values()
    names = {name for case in cases for name in case.params}
    names.update(*(with_defaults(case.last) for case in tests))
    if word in names:
        return word
    wanted = word.lower().rpartition(".")[2]
    if fitting := sorted(name for name in names if name.lower().rpartition(".")[2] == wanted):
        return fitting[0]
    if wanted == NODES and any(case.last.nodes for case in cases):
        return NODES
    known = f" There are: {', '.join(sorted(names))}." if names else " They have none."
    raise BadInput(f"No case has the parameter '{word}'.{did_you_mean(word, names) or known}")


def cases_with(cases: Sequence[CaseRun], name: str) -> list[CaseRun]:
    """Those of the tests in which it varies. If it varies in none, all that have it."""
    having = [(case, value) for case in cases if (value := value_of(case, name)) is not None]
    values = defaultdict(set)
    for case, value in having:
        values[case.test].add(value)
    varied = [case for case, _ in having if len(values[case.test]) > 1]
    return varied or [case for case, _ in having]


def counts_workers(case: CaseRun, name: str) -> bool:
    """Whether twice its value means twice the nodes, ranks, threads or GPUs."""
    if _COUNTS_WORKERS.search(name):
        return True
    table, reference = case.last.definition.table, f"${{{name}}}"
    for part in (table, *table.get("stages", ())):
        resources, env = part.get("resources", {}), part.get("env", {})
        if any(resources.get(key) == reference for key in _WORKER_KEYS):
            return True
        if any(value == reference and _COUNTS_WORKERS.search(key) for key, value in env.items()):
            return True
    return False


def numbers(values: Collection[str]) -> dict[str, float]:
    """Those that are numbers, sizes or times. `5m` is a time only beside other times."""
    sizes = {value: number for value in values if (number := _size(value)) is not None}
    times = {value: number for value in values if (number := _time(value)) is not None}
    return times if len(times) > len(sizes) else sizes


def in_order(values: Collection[str]) -> list[str]:
    """Numbers from the least to the most, and then words."""
    known = numbers(values)
    return sorted(values, key=lambda value: (known.get(value, math.inf), hostlist.natural(value)))


def _size(text: str) -> float | None:
    text = text.strip()
    if _GROUPED.fullmatch(text):
        text = re.sub("[,_]", "", text)
    if _PLAIN_NUMBER.fullmatch(text):
        return float(text) if abs(float(text)) < _LARGEST else None
    with suppress(ValueError):
        return parse_size(text)
    return None


def _time(text: str) -> float | None:
    text = text.strip().lower()
    if found := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([mun]?s)", text):
        return float(found[1]) * _FRACTIONS.get(found[2], 1)
    with suppress(ValueError):
        return parse_duration(text[:40])
    return None
