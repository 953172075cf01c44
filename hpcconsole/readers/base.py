"""What a reader of one program's output is given, and what it answers."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from enum import StrEnum
from types import MappingProxyType
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

from hpcconsole.readers.metrics import Series

if TYPE_CHECKING:
    from hpcconsole.catalog.osu import Osu
    from hpcconsole.catalog.osu_sizes import SizeRange


class Line(NamedTuple):
    text: str
    """Without colour codes, its line ending, and what a launcher or logger put before it."""
    source: str
    """The names in that prefix, which tell apart outputs that pdsh or the like has interleaved."""
    raw: str
    """With its prefix."""
    stream: str
    """`stdout` or `stderr`. Each comes in order, but the two are not in step."""


class Asked(NamedTuple):
    """What the program was told to do, as far as that is known. An import knows next to nothing."""

    command: str = ""
    env: Mapping[str, str] = MappingProxyType({})
    """The test's variables and the case's parameters."""
    ranks: int | None = None
    """How many `launch` started. None if the command started its ranks some other way."""
    nodes: int | None = None
    gpus: int | None = None
    """On each node."""
    sizes: SizeRange | None = None
    """The message sizes, from `import --message-size`."""
    osu: Osu | None = None
    """The test's `osu` table."""


class Kind(StrEnum):
    NO_TABLE = "no_table"
    NO_ROWS = "no_rows"
    TRUNCATED = "truncated"
    UNPROVEN = "unproven"
    VALIDATION_FAILED = "validation_failed"
    NON_FINITE = "non_finite"
    FAILED_AFTER_TABLE = "failed_after_table"
    NOT_AS_ASKED = "not_as_asked"
    TOO_LONG = "too_long"
    CHECK_FAILED = "check_failed"
    """One of the test's own patterns or metrics."""
    WRONG_FACT = "wrong_fact"
    UNREAD_FACT = "unread_fact"
    """It has one right value, and could not be read. That neither passes nor accuses."""
    VOID_METRIC = "void_metric"
    """A bound has nothing to hold. That is the test's fault, and not the node's."""


class Fault(NamedTuple):
    kind: Kind
    reason: str
    hosts: tuple[str, ...] = ()
    """Those that the program itself names as having failed."""
    metric: str = ""
    """The one at fault, if one is."""
    silent: bool = False
    """It printed nothing at all, so the last line of its stderr is the best explanation."""
    devices: tuple[str, ...] = ()
    """The GPUs or adapters that the program names as having failed, named like their series."""
    started_alone: bool = False
    """Each rank ran as a job of one, as when the launcher and MPI do not understand each other."""


class Reader(Protocol):
    """One instance reads one program's output, in bounded memory and with no I/O."""

    signature: ClassVar[re.Pattern[str]]
    """Finds the start of a line that only this program prints, so it must not begin with ^.

    It tells the format of an imported file. What stands before it shows the shape of the prefix.
    """
    keywords: ClassVar[tuple[str, ...]] = ()
    """If given, lines that hold none of them are dropped unread, which makes noise cheap.

    Every line that the signature finds must hold one.
    """
    line_starts: ClassVar[str] = ""
    """A pattern. Lines of stdout that start so, after their prefix, need no keyword.

    With it, the reader may also be given lines that it did not ask for.
    """
    in_table: bool = False
    """While the reader has this set, it gets the lines without a keyword too."""
    longest_line: ClassVar[int] = 2_000
    """Longer lines are cut to this."""
    writes_whole_lines: ClassVar[bool] = True
    """Otherwise a launcher's label, even a bare `0:`, is looked for inside lines too."""

    asked: Asked

    def __init__(self, asked: Asked) -> None:
        self.asked = asked

    @abstractmethod
    def read(self, line: Line) -> None: ...

    @abstractmethod
    def series(self) -> list[Series]:
        """The metrics so far, a series for each device. It is also called while the job runs."""

    @abstractmethod
    def fault(self, exit_code: int | None) -> Fault | None:
        """None only if the output proves a whole and valid run of what was asked.

        `exit_code` is None in an import, and 0 for any code that the test expects.
        """

    def without_filler(self, lines: Sequence[str]) -> Sequence[str]:
        """Of many lines of stdout, which still have their prefixes: all that could matter.

        It is for comments, which `line_starts` cannot tell from a table's headings.
        """
        return lines

    def benchmark(self) -> str:
        """Which one it was, for a suite of several. An import compares only those of one name."""
        return ""

    def assumption(self) -> str:
        """What a pass took on trust, or should be read with. It becomes the pass's reason."""
        return ""
