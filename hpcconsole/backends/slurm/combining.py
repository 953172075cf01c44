"""Makes one option of two that set the same thing, where sbatch would let the last one win."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from hpcconsole.backends.model import Conflict
from hpcconsole.backends.slurm import constraints
from hpcconsole.backends.slurm.options import Option
from hpcconsole.base.amounts import parse_amount, split_amount
from hpcconsole.base.units import parse_duration

if TYPE_CHECKING:
    from hpcconsole.catalog.resources import Resources

# Options with different names that sbatch keeps in one place, or refuses side by side.
_SETTING_OF = {
    "mem-per-cpu": "mem",
    "mem-per-gpu": "mem",
    "oversubscribe": "exclusive",
    "no-requeue": "requeue",
    "nodefile": "nodelist",
}
_EXCLUSIVENESS = ("user", "mcs", None, "topo")  # from the weakest; None is a bare --exclusive


def setting_of(option: Option) -> str:
    return _SETTING_OF.get(option.name, option.name)


def combine(options: Iterable[Option], part: Resources) -> dict[str, Option]:
    """An option for each setting, which gives all that any of them asks. Raises Conflict."""
    settings: dict[str, Option] = {}
    for option in options:
        key = setting_of(option)
        settings[key] = _pair(settings[key], option, part) if key in settings else option
    if "gres" in settings and "gpus-per-node" in settings:
        _fold_gpus(settings)
    return settings


def _pair(first: Option, second: Option, part: Resources) -> Option:
    if first.word == second.word:
        return first
    if setting_of(first) == "mem":
        both = _larger(first, second, lambda option: _memory_a_node(option, part))
    elif first.name != second.name:
        both = None
    elif first.name == "time":
        both = _larger(first, second, _seconds)
    elif first.name == "tmp":
        both = _larger(first, second, _size)
    elif first.name == "exclusive":
        both = _larger(first, second, _exclusiveness)
    else:
        both = _joined(first, second)
    if both is None:
        raise _conflict(first, second)
    return both


def _conflict(first: Option, second: Option) -> Conflict:
    return Conflict(
        f"{first.word} in {first.source} and {second.word} in {second.source} "
        "cannot both hold; leave one out"
    )


def _larger(
    first: Option, second: Option, measure: Callable[[Option], float | None]
) -> Option | None:
    one, other = measure(first), measure(second)
    if one is None or other is None:
        return None
    return first if one >= other else second


def _size(option: Option) -> int | None:
    text = option.value or ""
    return parse_amount(f"{text}M" if text.isdecimal() else text)


def _memory_a_node(option: Option, part: Resources) -> float | None:
    size = _size(option)
    if size is None:
        return None
    if size == 0:
        return math.inf  # all that the node has
    if option.name == "mem-per-cpu":
        return size * part.cpus_per_node
    if option.name == "mem-per-gpu":
        return size * part.gpus if part.gpus else None
    return size


def _seconds(option: Option) -> float | None:
    text = (option.value or "").lower()
    if text in ("infinite", "unlimited", "-1"):
        return math.inf
    try:
        return parse_duration(f"{text}m" if text.isdecimal() else text) or math.inf
    except ValueError:
        return None


def _exclusiveness(option: Option) -> int | None:
    return _EXCLUSIVENESS.index(option.value) if option.value in _EXCLUSIVENESS else None


def _joined(first: Option, second: Option) -> Option | None:
    join = _JOINS.get(first.name)
    if join is None or not first.value or not second.value:
        return None
    value = join(first.value, second.value)
    if value is None:
        return None
    return Option(first.name, value, tuple(dict.fromkeys(first.sources + second.sources)))


def _all_of(first: str, second: str) -> str:
    return f"{first},{second}"


def _union(first: str, second: str) -> str | None:
    entries = dict.fromkeys(f"{first},{second}".split(","))
    if any(entry.lower() == "none" for entry in entries):
        return None
    return ",".join(entries)


def _any_hosts(first: str, second: str) -> str | None:
    if "/" in first + second:
        return None  # the name of a file
    return _all_of(first, second)


def _all_dependencies(first: str, second: str) -> str | None:
    if "?" in first + second:
        return None  # Slurm cannot mix "any of" with "all of"
    return _all_of(first, second)


def _exports(first: str, second: str) -> str | None:
    """Only lists that each add to the whole environment can be joined."""
    if not all(re.fullmatch(r"ALL(,[^'\"]*)?", text, re.IGNORECASE) for text in (first, second)):
        return None
    variables: dict[str, str] = {}
    for entry in first.split(",")[1:] + second.split(",")[1:]:
        name = entry.partition("=")[0]
        if variables.get(name, entry) != entry:
            return None  # two values for one variable
        variables[name] = entry
    return ",".join(["ALL", *variables.values()])


def _gres_entries(text: str) -> list[str]:
    """Without the `gres:` or `gres/` that Slurm allows before each."""
    return [re.sub(r"^gres[:/]", "", entry) for entry in text.split(",") if entry]


def _amounts(first: str, second: str) -> str | None:
    """Different resources add up. The same one must agree, though one side may name its type."""
    if "|" in first + second or "none" in (first.lower(), second.lower()):
        return None
    kinds = _by_kind(first)
    for kind, added in _by_kind(second).items():
        present = kinds.get(kind, added)
        ours, theirs = dict(map(split_amount, present)), dict(map(split_amount, added))
        if ours == theirs or _is_untyped_total(theirs, kind, ours):
            kinds[kind] = present
        elif _is_untyped_total(ours, kind, theirs):
            kinds[kind] = added
        else:
            return None
    return ",".join(entry for entries in kinds.values() for entry in entries)


def _is_untyped_total(amounts: dict[str, int], kind: str, typed: dict[str, int]) -> bool:
    """As gpu:2 is of gpu:a100:2, which says the same and more."""
    return amounts == {kind: sum(typed.values())}


def _by_kind(text: str) -> dict[str, list[str]]:
    kinds: dict[str, list[str]] = {}
    for entry in _gres_entries(text):
        kinds.setdefault(entry.partition(":")[0], []).append(entry)
    return kinds


def _gpus_as_gres(value: str) -> str:
    return ",".join(f"gpu:{entry}" for entry in value.split(","))


def _fold_gpus(settings: dict[str, Option]) -> None:
    """--gpus-per-node is --gres=gpu by another name."""
    gres, gpus = settings["gres"], settings["gpus-per-node"]
    if "gpu" not in _by_kind(gres.value or ""):
        return
    value = _amounts(gres.value or "", _gpus_as_gres(gpus.value or ""))
    if value is None:
        raise _conflict(gres, gpus)
    settings["gres"] = gres._replace(value=value)
    del settings["gpus-per-node"]


_JOINS: dict[str, Callable[[str, str], str | None]] = {
    "comment": lambda first, second: f"{first} {second}",
    "constraint": constraints.both,
    "dependency": _all_dependencies,
    "exclude": _any_hosts,
    "export": _exports,
    "gres": _amounts,
    "licenses": _amounts,
    "mail-type": _union,
    "mail-user": _union,
    "prefer": constraints.both,
}
