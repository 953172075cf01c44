"""The options of a run. Each entry gives a flag of `hpcconsole run` and a field in the console.

The defaults are those of `store.model.Options`. Every command imports this file as it starts, so
it imports nothing heavy.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.base.each import parse_each
from hpcconsole.base.errors import BadInput
from hpcconsole.base.units import parse_duration

Choices = Mapping[str, Any]
"""The values of the options that were given, by their keys."""

CHECK_LEVELS = ("quick", "full", "burn")


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise ValueError(f"should be a whole number from {least} to {most:,}")
        return int(text)

    return parse


def percentage(text: str) -> float:
    """`5%` as 0.05."""
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = 0
    if not (text.endswith("%") and 0 < number < 1e6):
        raise ValueError("should be a percentage, such as 5%")
    return number / 100


def _integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError("should be a whole number") from None


def yes_or_no(text: str) -> bool:
    if text.lower() in ("yes", "y", "true"):
        return True
    if text.lower() in ("no", "n", "false"):
        return False
    raise ValueError("should be yes or no")


def _length_of_a_burn_in(text: str) -> int:
    seconds = parse_duration(text)
    if not 1 <= seconds <= 365 * 86400:
        raise ValueError("should be from 1s to 365d")
    return seconds


def _hostlist(text: str) -> str:
    hostlist.expand(text)
    return text


class RunOption(NamedTuple):
    key: str
    """The field of `Options` that it sets. `name` becomes the run's label instead."""
    flag: str
    about: str
    """Its line in --help."""
    label: str
    hint: str
    """What the console's field shows while it is empty."""
    parse: Callable[[str], Any] = yes_or_no
    """Raises ValueError with the mend."""
    metavar: str = ""
    """Empty for a switch: a flag that takes no value, and a field that takes yes or no."""
    switches_to: bool = True
    """The value that a switch's flag gives."""
    words: tuple[str, ...] = ()
    """Values that the shell can complete."""


RUN_OPTIONS = (
    RunOption(
        key="pack",
        flag="--pack",
        about="run many cases inside shared allocations",
        label="Pack",
        hint="yes, to share allocations",
    ),
    RunOption(
        key="each",
        flag="--each",
        metavar="WHAT",
        parse=parse_each,
        words=("node", "pair", "all"),
        about="sweep: run on each node or pair, on groups of N nodes, or on all at once",
        label="Each",
        hint="node, pair, all or a number, for a sweep",
    ),
    RunOption(
        key="nodes",
        flag="--nodes",
        metavar="HOSTLIST",
        parse=_hostlist,
        about="use only these nodes",
        label="Nodes",
        hint="a hostlist, such as n[1-16]",
    ),
    RunOption(
        key="sample",
        flag="--sample",
        metavar="N",
        parse=whole_number(1, 10**6),
        about="use N nodes, picked at random",
        label="Sample",
        hint="so many nodes, at random",
    ),
    RunOption(
        key="rounds",
        flag="--rounds",
        metavar="N",
        parse=whole_number(1, 10**6),
        about="rounds of disjoint pairs (3)",
        label="Rounds",
        hint="3, of disjoint pairs",
    ),
    RunOption(
        key="threshold",
        flag="--threshold",
        metavar="PERCENT",
        parse=percentage,
        about="the least effect that is worth a finding (fitted to the noise)",
        label="Threshold",
        hint="such as 5%; else it is fitted to the noise",
    ),
    RunOption(
        key="retries",
        flag="--retries",
        metavar="N",
        parse=whole_number(0, 100),
        about="try a failed case up to N more times",
        label="Retries",
        hint="none",
    ),
    RunOption(
        key="repeat",
        flag="--repeat",
        metavar="N",
        parse=whole_number(1, 10**6),
        about="burn in: run the whole selection N times",
        label="Repeat",
        hint="so many rounds, for a burn-in",
    ),
    RunOption(
        key="duration",
        flag="--duration",
        metavar="TIME",
        parse=_length_of_a_burn_in,
        about="burn in: repeat the whole selection for this long",
        label="Duration",
        hint="such as 12h, for a burn-in",
    ),
    RunOption(
        key="deadline",
        flag="--deadline",
        metavar="TIME",
        parse=parse_duration,
        about="start no case later than this from now",
        label="Deadline",
        hint="such as 2h",
    ),
    RunOption(
        key="seed",
        flag="--seed",
        metavar="SEED",
        parse=_integer,
        about="changes the pairs and the sample (0)",
        label="Seed",
        hint="0; another gives other pairs and another sample",
    ),
    RunOption(
        key="retest",
        flag="--no-retest",
        switches_to=False,
        about="do not retest a sweep's suspects",
        label="Retest",
        hint="no, to leave a sweep's suspects as they are",
    ),
    RunOption(
        key="allow_untested",
        flag="--allow-untested",
        about="count a node that could not be tested as skipped",
        label="Allow untested",
        hint="yes, to count an untested node as skipped",
    ),
    RunOption(
        key="name",
        flag="--name",
        metavar="NAME",
        parse=str,
        about="name the run, which also keeps it from `prune`",
        label="Name",
        hint="of the next run, which keeps it from prune",
    ),
)
BY_KEY = {option.key: option for option in RUN_OPTIONS}


def parse_fields(typed: Mapping[str, str]) -> Choices:
    """Reads the console's fields, which come by key. An empty one keeps its default."""
    choices = {}
    for option in RUN_OPTIONS:
        if text := typed.get(option.key):
            try:
                choices[option.key] = option.parse(text)
            except ValueError as error:
                raise BadInput(f"{option.label}: {error}.") from None
    return choices


def as_flags(typed: Mapping[str, str]) -> list[str]:
    """The console's fields as the command line would spell them."""
    words = []
    for option in RUN_OPTIONS:
        text = typed.get(option.key)
        if text and option.metavar:
            words += [option.flag, text]
        elif text and option.parse(text) == option.switches_to:
            words.append(option.flag)
    return words
