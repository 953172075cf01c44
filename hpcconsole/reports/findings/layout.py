"""Entries as lines of text, in three columns."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hpcconsole.base.text import one_line

_WIDEST_HEAD = 24


class Entry(NamedTuple):
    label: str
    subject: str
    text: str
    tone: str
    """`bad`, `warning` or `muted`."""
    nodes: Sequence[str] = ()
    test: str = ""


class Told(NamedTuple):
    """A diagnosis in words."""

    headline: str
    entries: list[Entry]


class Line(NamedTuple):
    tone: str
    head: str
    """The label and the subject, padded. It is what a front colours."""
    text: str


def lines(entries: Sequence[Entry], width: int | None = None) -> Iterator[Line]:
    """With no width, an entry is one line, which suits grep and logs."""
    labels = max((len(entry.label) for entry in entries), default=0)
    heads = [one_line(f"{entry.label:<{labels}} {entry.subject}".rstrip()) for entry in entries]
    column = max((len(head) for head in heads if len(head) <= _WIDEST_HEAD), default=labels) + 2
    for entry, head in zip(entries, heads, strict=True):
        text = one_line(entry.text, 4000)
        if width is None:
            yield Line(entry.tone, f"{head}  ".ljust(column), text)
            continue
        if len(head) + 2 > column:
            yield Line(entry.tone, head, "")
            head = ""
        room = max(width - column, 20)
        for part in textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False):
            yield Line(entry.tone, head.ljust(column), part)
            head = ""
