"""Hostlists such as n[001-004,7], through ClusterShell."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from math import prod

MAX_NODES = 200_000
_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_WORD = re.compile(r"(?:[^\s,\[]|\[[^\]]*\]?)+")
_NUMBERED = re.compile(r"([A-Za-z_-]+)([0-9]{1,9})")


def expand(text: str) -> tuple[str, ...]:
    """The names in a hostlist, each once. Commas, spaces and newlines all separate."""
    if _NAME.fullmatch(text):
        return (text,)
    # Spaces within brackets separate nothing.
    text = re.sub(r"\[[^\]]*\]", lambda ranges: "".join(ranges[0].split()), text)
    words = _WORD.findall(text)
    for word in words:
        if not re.fullmatch(r"\w(?:[\w.-]|\[[\d,-]+\])*", word, re.ASCII):
            raise ValueError(f'"{word}" is not a hostlist; write "n1,n2" or "n[1-4]"')
    if sum(map(_size, words)) > MAX_NODES:
        raise ValueError(f"a hostlist may name at most {MAX_NODES:,} nodes")
    if "[" not in text:
        return tuple(dict.fromkeys(words))
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    try:
        return tuple(NodeSet.fromlist(words, resolver=RESOLVER_NOGROUP))
    except NodeSetException as error:
        raise ValueError(f'"{text}" is not a hostlist: {error}') from None


def _size(word: str) -> int:
    """How many names a word stands for, without expanding it."""
    return prod(map(_numbers_in, re.findall(r"\[([^\]]*)\]", word)))


def _numbers_in(ranges: str) -> int:
    total = 0
    for part in ranges.split(","):
        ends = re.findall(r"\d+", part) or ["0"]
        total += abs(int(ends[-1]) - int(ends[0])) + 1
    return total


def fold(names: Iterable[str]) -> str:
    """A short hostlist that every Slurm reads back. One or two nodes stay spelled out."""
    unique = set(names)
    if len(unique) <= 2:
        return ",".join(sorted(unique, key=natural))
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet

    folded = str(NodeSet.fromlist(_in_ranges(unique), resolver=RESOLVER_NOGROUP))
    return ",".join(map(_without_suffix, _WORD.findall(folded)))


def _in_ranges(names: set[str]) -> list[str]:
    """With n1, n2 and n3 as n[1-3]. ClusterShell takes 40 microseconds to read each word."""
    numbers = defaultdict(list)
    words = []
    for name in names:
        if found := _NUMBERED.fullmatch(name):
            numbers[found[1], len(found[2])].append(int(found[2]))
        else:
            words.append(name)
    for (stem, digits), own in numbers.items():
        for _, pairs in groupby(enumerate(sorted(own)), key=lambda pair: pair[1] - pair[0]):
            run = [number for _, number in pairs]
            words.append(f"{stem}[{run[0]:0{digits}}-{run[-1]:0{digits}}]")
    return words


def _without_suffix(word: str) -> str:
    """The same nodes with no text after the last bracket, which Slurm 22.05 would not read."""
    if "[" not in word or word.endswith("]"):
        return word
    if number := re.search(r"(?<=[^\d\]])\d+$", word):
        return f"{word[: number.start()]}[{number[0]}]"
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet

    return ",".join(NodeSet(word, resolver=RESOLVER_NOGROUP))


def natural(text: str) -> str:
    """A sort key under which n2 comes before n10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)
