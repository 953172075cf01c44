"""Finds the tables in the output of the OSU Micro-Benchmarks, by their headers."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from hpcconsole.readers.base import Line
from hpcconsole.readers.metrics import Series
from hpcconsole.readers.osu import command, comments, messages
from hpcconsole.readers.osu import series as osu_series
from hpcconsole.readers.osu.command import Command
from hpcconsole.readers.osu.messages import Messages
from hpcconsole.readers.osu.table import Table

MOST_LINES = 100_000
"""Of titles, headers and rows. Other text is not kept, and has no limit."""

# Text copied from a terminal can have padding where a line break was.
_PADDING = " " * 60
_PADDED = re.compile(f"{_PADDING} *")
_COLUMN = re.compile(
    r"(?:(?:Size|Bytes)(?: ?[(\[]\w+[)\]])?|Operation|Iterations|Partitions|Validation"
    r"|Transmit Size|Million ops/s|[^\s(\[]+/s(?:ec)?|\d+)(?=\s|$)"
    r"|(?:[^\s(\[]++ ?){1,6}?[(\[][^)\]]*[)\]]|\S+(?: \S+)*"
)
_VALIDATION_SUMMARY = "Atomic Data Validation results"
KEYWORDS = ("OSU ", "OMB ", "Size", _PADDING, _VALIDATION_SUMMARY, *messages.KEYWORDS)
_COMMAND = re.compile(r"\b(?:\w*run(?:_rsh)?|mpiexec\S*) .*?(osu_[a-z_]+)(?:\.\w+)?((?: .*)?)$")


@dataclass
class _Source:
    """Where one program's output has got to. A file can interleave those of several hosts."""

    name: str
    title: str = ""
    version: str = ""
    datatype: str = ""
    section: str = ""
    command: Command = field(default_factory=Command)
    names_gpu: bool = False
    """Whether its title, or a comment since, has."""
    table: Table | None = None
    owes_result: bool = False
    last_row_at: int = 0
    superseded: bool = False
    """Another program's table has begun since its own."""


class Parser:
    def __init__(self) -> None:
        self.tables: list[Table] = []
        self.messages = Messages()
        self.printed = self.on_gpu = False
        self._sources: dict[str, _Source] = {}
        self._last_titled = _Source("")
        self._abandoned = ""
        """The first title that another followed before it had a result."""
        self._commands: set[Command] = set()
        """Those that were echoed since the last title."""
        self._titles_owed = 0
        """The commands that `set -x` has shown, less the titles."""
        self._last_traced = ""
        """The benchmark of such a command, if nothing has been printed since."""
        self._unfollowed: set[Table] = set()
        """The tables after whose last row no other text has come yet."""
        self._comments: dict[str, tuple[int, str]] = {}
        """Each source's latest, with its line number, until a header shows it to be OSU's own."""
        self._line_number = self._kept = 0

    @property
    def overflowed(self) -> bool:
        return self._kept > MOST_LINES

    @property
    def has_sections(self) -> bool:
        return any(source.section for source in self._sources.values())

    @property
    def needs_any_line(self) -> bool:
        """Whether it matters that some text comes next, whatever that says."""
        return not self.printed or bool(self._last_traced or self._unfollowed)

    @property
    def unfinished(self) -> str:
        """The title of a benchmark that began and printed no result."""
        owing = (source.title for source in self._sources.values() if source.owes_result)
        torn = (comment for _, comment in self._comments.values() if comments.is_torn(comment))
        silent = self._last_traced if self._titles_owed > 0 else ""
        return self._abandoned or next(owing, "") or next(torn, "") or silent

    def text_after(self, table: Table) -> str:
        """A line after the table that is not OSU's own."""
        source = self._sources[table.source]
        if table.followed_by or source.table is not table:
            return table.followed_by
        line_number, latest_comment = next(reversed(self._comments.values()), (0, ""))
        return latest_comment if line_number > source.last_row_at else ""

    def series(self) -> list[Series]:
        return osu_series.of_start_up(self.messages.summary) + osu_series.of_tables(self.tables)

    def read(self, line: Line) -> None:
        if self._kept > MOST_LINES:
            return
        self._line_number += 1
        whole = line.text
        for piece in _PADDED.split(whole) if _PADDING in whole else (whole,):
            text = piece.strip()
            if not text:
                continue
            self.printed = True
            self._last_traced = ""
            if text.startswith("#"):
                if messages.may_be_one(line.raw):
                    self.messages.read(line.raw)  # one without a line break runs into a title
                self._comment(line.source, text)
            elif not self._row(line.source, piece):
                self._other(line.source, text, line.raw)

    def _row(self, name: str, line: str) -> bool:
        """Whether the line was a row of the source's table, and nothing else."""
        source = self._sources.get(name)
        if not source or not source.table or source.owes_result or source.superseded:
            return False
        table = source.table
        rows = len(table.rows)
        taken = table.take(line)
        if len(table.rows) > rows:
            self._kept += 1
            self._unfollowed.add(table)
            source.last_row_at = self._line_number
            self._comments.pop(name, None)
        return taken

    def _other(self, name: str, line: str, raw: str) -> None:
        source = self._sources.get(name)
        # What was taken for a prefix may be a message's own start, as in "srun: error".
        message = raw.strip() if name and not source else line
        is_result = self.messages.read(message)
        if is_result:
            (source or self._last_titled).owes_result = False
        if source and source.table and line.startswith(_VALIDATION_SUMMARY):
            source.table.closed = True
        if "osu_" in line and (found := _COMMAND.search(line)):
            self._command(found[1], found[2], traced=line.startswith("+"))
        for table in self._unfollowed:
            table.followed_by = line
        self._unfollowed.clear()

    def _command(self, benchmark: str, arguments: str, *, traced: bool) -> None:
        if len(self._commands) < 2:
            self._commands.add(command.parse(benchmark, arguments))
        if traced:
            self._titles_owed += 1
            self._last_traced = benchmark

    def _comment(self, name: str, line: str) -> None:
        if name not in self._sources:
            self._sources[name] = _Source(name)
            self._kept += 1
        source = self._sources[name]
        self._comments.pop(name, None)
        self._comments[name] = (self._line_number, line)
        if found := comments.TITLE.fullmatch(line):
            self._title(source, found[1], found[2] or "")
        elif found := comments.DATATYPE.match(line):
            self._datatype(source, found[1])
        elif found := comments.SECTION.match(line):
            source.section, source.owes_result = found[1], True
        elif self._is_header(source, line):
            self._begin(source, line)
        elif comments.FOREIGN_HEADER.match(line):
            source.superseded = True
        if comments.names_gpu(line):
            self.on_gpu = source.names_gpu = True

    def _datatype(self, source: _Source, datatype: str) -> None:
        source.datatype = datatype
        if not source.table or source.owes_result:
            return
        if source.table.rows:
            self._begin(source, source.table.header)  # 7.2 prints one header for all its types
        else:
            source.table.datatype = datatype

    def _title(self, source: _Source, title: str, version: str) -> None:
        if not (version or title.endswith("Test")):
            return  # someone's note about OSU
        if source.owes_result and source.version and title != source.title:
            self._abandoned = self._abandoned or source.title
        source.title, source.version = title, version
        source.datatype = source.section = ""
        source.owes_result = True
        source.names_gpu = False
        self._titles_owed -= 1
        self._last_titled = source
        # With several commands above it, as when a script lists itself, none is known to be its.
        source.command = self._commands.pop() if len(self._commands) == 1 else Command()
        self._commands.clear()

    def _is_header(self, source: _Source, line: str) -> bool:
        if source.section and comments.WINDOW_HEADER.match(line):
            return True
        return bool(
            comments.LABELLED_HEADER.match(line)
            or (source.owes_result and comments.BARE_HEADER.match(line))
        )

    def _begin(self, source: _Source, header: str) -> None:
        columns = list(_columns(header))
        source.superseded = False
        self._comments.pop(source.name, None)
        titled = source
        if not source.title and self._last_titled.owes_result:
            titled = self._last_titled  # a message ran into the title, and passed for its prefix
        last = source.table
        if last and not last.rows and not source.owes_result:
            # The header that was assumed for a new datatype has come after all.
            last.set_header(header, columns)
            return
        if last:
            self._unfollowed.discard(last)
        titled.owes_result = False
        source.title, source.version = titled.title, titled.version
        source.table = Table(
            title=source.title,
            version=source.version,
            datatype=source.datatype,
            section=source.section,
            columns=columns,
            header=header,
            source=source.name,
            command=titled.command,
            names_gpu=titled.names_gpu or source.names_gpu,
        )
        self.tables.append(source.table)
        self._kept += 1


@lru_cache(maxsize=64)
def _columns(header: str) -> tuple[str, ...]:
    return tuple(_COLUMN.findall(header[1:]))
