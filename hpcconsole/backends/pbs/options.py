"""Combines qsub options from several places. qsub itself would keep one of two, and say nothing."""

import getopt
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hpcconsole.backends.model import Conflict

_QSUB = "a:A:c:C:e:fhIj:J:k:l:m:M:N:o:p:P:q:r:R:S:u:v:VW:Xz"
_KEYED = ("-l", "-W", "-v")
_LISTS = ("-M", "-W stagein", "-W stageout")
# We find our jobs by name, and number, chain and size them ourselves.
_OURS = {
    *(f"-{letter}" for letter in "NJoejkRCIz"),
    *(f"-l {key}" for key in ("select", "walltime", "ncpus", "nodes")),
    *(f"-W {key}" for key in ("depend", "block")),
}
_ITEM = re.compile(r"""(?:"[^"]*"|'[^']*'|\\.|[^,])+""")
# From the weakest to the strictest: a job that is placed by one is placed by those before it too.
_SPREAD = ("free", "vscatter", "scatter")
_TOGETHER = ("free", "pack")
_ALONE = ("excl", "exclhost")


class Option(NamedTuple):
    flag: str
    key: str
    """Within -l, -W or -v."""
    value: str | None

    @property
    def name(self) -> str:
        return f"{self.flag} {self.key}".strip()

    @property
    def argument(self) -> str | None:
        if not self.key:
            return self.value
        return self.key if self.value is None else f"{self.key}={self.value}"

    def __str__(self) -> str:
        return self.flag if self.argument is None else f"{self.flag} {self.argument}"


@dataclass(frozen=True)
class Given:
    option: Option
    source: str
    """Who asked for it, in a message."""


def parse(words: Sequence[str], source: str) -> Iterator[Given]:
    try:
        pairs, rest = getopt.getopt(list(words), _QSUB)
    except getopt.GetoptError as error:
        if _takes_a_value(error.opt):
            raise Conflict(f"extra_args end in -{error.opt}, which needs a value") from None
        long_words = (word for word in words if word.startswith(f"--{error.opt}"))
        word = next(long_words, f"-{error.opt}")
        raise Conflict(f"extra_args cannot hold {word}: qsub has no such option") from None
    if rest:
        raise Conflict(f"extra_args cannot hold {rest[0]}: it is no option, nor the value of one")
    for flag, argument in pairs:
        for option in _options(flag, argument):
            if option.name in _OURS:
                raise Conflict(f"extra_args cannot hold {option}: hpcconsole sets that itself")
            yield Given(option, source)


def _takes_a_value(letter: str) -> bool:
    return len(letter) == 1 and f"{letter}:" in _QSUB


def _options(flag: str, argument: str) -> list[Option]:
    if flag not in _KEYED:
        return [Option(flag, "", argument if _takes_a_value(flag[1]) else None)]
    found: list[Option] = []
    for item in _ITEM.findall(argument):
        key, equals, value = item.partition("=")
        if not equals and flag == "-W" and found:  # the rest of a list, as in stagein=a,b
            found[-1] = found[-1]._replace(value=f"{found[-1].value},{item}")
        else:
            found.append(Option(flag, key.strip(), value.strip() if equals else None))
    return found


def combined(given: Sequence[Given]) -> dict[str, Option]:
    """One option of each name. Raises Conflict for two that cannot both hold."""
    found: dict[str, Option] = {}
    for index, each in enumerate(given):
        option = each.option
        for other in given[:index]:
            if other.option.name == option.name and _both(other.option, option) is None:
                raise Conflict(
                    f"{other.option} from {other.source} and {option} from {each.source} "
                    "cannot both hold; take one out"
                )
        if earlier := found.get(option.name):
            option = _both(earlier, option) or option
        found[option.name] = option
    return found


def _both(first: Option, second: Option) -> Option | None:
    if first == second:
        return first
    if first.name in _LISTS:
        items = f"{first.value},{second.value}".split(",")
        return first._replace(value=",".join(dict.fromkeys(items)))
    if first.name == "-l place" and (place := _place(f"{first.value}:{second.value}")):
        return first._replace(value=place)
    return None


def _place(asked: str) -> str:
    """The placement that satisfies all the words, or nothing."""
    words = list(dict.fromkeys(asked.split(":")))
    for ladder in (_SPREAD, _TOGETHER, _ALONE):
        on_the_ladder = [word for word in ladder if word in words]
        for weaker in on_the_ladder[:-1]:
            words.remove(weaker)
    arrangements = [word for word in words if word in _SPREAD + _TOGETHER]
    sharings = [word for word in words if word in (*_ALONE, "shared")]
    groups = [word for word in words if word not in arrangements + sharings]
    if max(len(arrangements), len(sharings), len(groups)) > 1:
        return ""
    return ":".join(arrangements + sharings + groups)


def as_words(options: Sequence[Option]) -> list[str]:
    """With one -v for all the variables, since qsub keeps only the last -v."""
    arguments: dict[str, list[str]] = {}
    for option in options:
        arguments.setdefault(option.flag, [])
        if option.argument is not None:
            arguments[option.flag].append(option.argument)
    words = []
    for flag, items in arguments.items():
        words += [flag, ",".join(items)] if items else [flag]
    return words
