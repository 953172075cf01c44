"""Reads the output of the OSU Micro-Benchmarks. The header says what the columns are."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from hpcconsole.results.status import Series

Cell = float | str
_MOST_ROWS = 100_000

# What srun, Open MPI and PALS put before a rank's lines, and what Hydra puts anywhere in them.
_RANK_LABEL = re.compile(r"^\s*(?:[\w.-]+ )?\d+: |\[[^\]]*,\d+\]<std(?:out|err)>: ?|\[\d+\] ?")
# Text copied from a terminal can have padding where a line break was.
_RUN_TOGETHER = re.compile(r" {60,}")
_TITLE = re.compile(r"#\s*(OSU\b.*?)(?:\s+v(\d[\w.-]*))?")
_DATATYPE = re.compile(r"#\s*Datatype:\s*(\w+)")
_SECTION = re.compile(r"#\s*(Uni-directional Bandwidth.*|Message Rate Profile)")
_HEADER = re.compile(r"#\s*(?:(?:Size|Operation|Bytes)\s|[\d\s]+$|[\w. ]+?\s?\([um]s\)(?:\s|$))")
_COLUMN = re.compile(
    r"(?:Size|Bytes|Operation|Iterations|Validation|Transmit Size|Million ops/s|\S+/s|\d+)(?=\s|$)"
    r"|(?:[^\s(]+ ?)+?\([^)]*\)|\S+(?: \S+)*"
)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_WORD = re.compile(r"pass(?:ed)?|fail(?:ed)?|skipped|n/a", re.IGNORECASE)
_INIT = re.compile(r"nprocs: (\d+), min: ([\d.]+) ms, max: ([\d.]+) ms, avg: ([\d.]+) ms")
_HELLO = re.compile(r"This is a test with (\d+) processes")
_LIMITED = re.compile(r"Limiting max message size to: (\d+)")
_ON_GPU = re.compile(r"^#.*(?:-(?:CUDA|ROCM|OPENACC|SYCL)\b|Buffer on (?:DEVICE|MANAGED))")
_INVALID_DATA = re.compile(r"DATA VALIDATION ERROR|^FAILED:")
_CRASH = re.compile(
    r"Signal: \w.*\(\d+\)|Caught signal \d+.*|exited on signal \d+[^.]*|exiting improperly"
    r"|BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES|Segmentation fault|stack smashing"
    r"|MPI_ABORT was invoked|An error occurred in MPI_\w+|Fatal error in \w*MPI\w+"
    r"|returned a non-zero exit code|exited with non-zero status"
    r"|srun: error: .*task.*: (?!Exited).*|CANCELLED AT .*"
)
_COMPLAINT = re.compile(
    r"This test requires .*|Invalid option.*|invalid option.*|\bE(?:RROR|rror): .*"
    r"|OPAL ERROR.*|.*support (?:is )?not enabled.*"
)

_NAMES = {"avg_latency": "latency", "mb_s": "bandwidth", "messages_s": "message_rate"}
# Minima, maxima and tails have no direction here: they are too noisy to accuse a node with.
_BETTER = {
    **dict.fromkeys(("latency", "overall", "pure_comm", "init_time"), "lower"),
    **dict.fromkeys(("bandwidth", "message_rate", "million_ops_s"), "higher"),
}


@dataclass
class Table:
    title: str
    version: str
    datatype: str
    section: str
    columns: list[str]
    rows: list[list[Cell]] = field(default_factory=list)

    @property
    def by_window(self) -> bool:
        """`osu_mbw_mr -V`: columns are window sizes, and rows start with an unlabelled size."""
        return self.columns[0].isdecimal()

    @property
    def sized(self) -> bool:
        return self.by_window or self.columns[0] in ("Size", "Bytes")

    @property
    def width(self) -> int:
        return len(self.columns) + self.by_window


class OsuReader:
    def __init__(self) -> None:
        self.tables: list[Table] = []
        self.title = self.version = ""
        self.summary: dict[str, float] = {}
        self.printed = self.on_gpu = self.invalid_data = False
        self.crash = self.complaint = ""
        self.limited_to: int | None = None
        self._datatype = self._section = ""
        self._open: Table | None = None
        self._partial: list[str] = []
        self._lost_row = False
        self._last_cells = ("", "")
        self._kept = 0

    @property
    def torn(self) -> bool:
        """Whether some row was begun and never finished."""
        before, last = (len(cell.partition(".")[2]) for cell in self._last_cells)
        cut_in_a_number = self._last_cells[1][-1:] in tuple("0123456789.") and last < before
        return self._lost_row or bool(self._partial) or cut_in_a_number

    def feed(self, lines: Iterable[str]) -> None:
        for raw in lines:
            for piece in _RUN_TOGETHER.split(_RANK_LABEL.sub("", raw[:10_000])):
                line = piece.strip()
                self.printed |= bool(line)
                if line.startswith("#"):
                    self._comment(line)
                elif line and not (self._open and self._row(self._open, piece)):
                    self.notice(line)

    def notice(self, line: str) -> None:
        """Looks for trouble, and for the few results that are no table."""
        if found := _CRASH.search(line):
            self.crash = self.crash or found[0]
        elif found := _COMPLAINT.search(line):
            self.complaint = self.complaint or found[0]
        elif found := _LIMITED.search(line):
            self.limited_to = int(found[1])
        elif found := _INIT.search(line) or _HELLO.search(line):
            keys = ("nprocs", "min_ms", "max_ms", "avg_ms")
            self.summary = dict(zip(keys, map(float, found.groups()), strict=False))
        self.invalid_data |= bool(_INVALID_DATA.search(line))

    def _comment(self, line: str) -> None:
        self.on_gpu |= bool(_ON_GPU.search(line))
        if found := _TITLE.fullmatch(line):
            self.title, self.version = found[1], found[2] or ""
            self._datatype = self._section = ""
            self._open = None
        elif found := _DATATYPE.match(line):
            self._datatype = found[1]
            if self._open and self._open.rows:  # 7.2 prints one header for all its types
                self._begin(self._open.columns)
            elif self._open:
                self._open.datatype = self._datatype
        elif found := _SECTION.match(line):
            self._section, self._open = found[1], None
        elif _HEADER.match(line) and (self.title or "Size" in line):
            self._begin(_COLUMN.findall(line[1:]))

    def _begin(self, columns: list[str]) -> None:
        last = self._open
        if last and not last.rows and (last.columns, last.datatype) == (columns, self._datatype):
            return
        if last and not last.rows and len(self.tables) > 1 and last.datatype == self._datatype:
            self.tables.pop()
        if len(self.tables) < _MOST_ROWS:
            self._open = Table(self.title, self.version, self._datatype, self._section, columns)
            self.tables.append(self._open)
            self._last_cells = ("", "")

    def _row(self, table: Table, line: str) -> bool:
        words = line.split()
        named = table.columns[0] == "Operation"
        cells = words[:named]
        for word in words[named:]:
            if not (_NUMBER.fullmatch(word) or _WORD.fullmatch(word)):
                break
            cells.append(word)
        clean = len(cells) == len(words)
        if self._partial and clean and len(self._partial) + len(cells) == table.width:
            cells, self._partial = self._partial + cells, []  # a warning had split this row
        if not cells or (table.sized and not cells[0].isdecimal()):
            return False
        if len(cells) < table.width:
            if table.sized and self._is_next_size(table, line, int(cells[0])):
                self._lost_row |= bool(self._partial)
                self._partial = cells
            return False
        if len(cells) > table.width or (not (table.sized or named) and table.rows):
            self._lost_row |= table.sized and clean
            return False
        self._lost_row |= bool(self._partial)
        self._partial = []
        self._last_cells = (self._last_cells[1], cells[-1])
        self._kept += 1
        if self._kept <= _MOST_ROWS:
            table.rows.append([float(c) if _NUMBER.fullmatch(c) else c for c in cells])
        return clean

    @staticmethod
    def _is_next_size(table: Table, line: str, size: int) -> bool:
        """Tells a row that broke off from a message such as "2 more processes have..."."""
        padded = bool(re.match(r"\s*\d+(?:  |\s*$)", line))
        return padded and bool(table.rows) and size == 2 * float(table.rows[-1][0])

    def series(self) -> list[Series]:
        """Every numeric column, under a name that is the same in every OSU version."""
        found = [
            Series("", name, "ms", _BETTER.get(name, ""), [], [self.summary[key]])
            for key, name in _START_UP.items()
            if key in self.summary
        ]
        if "nprocs" in self.summary:
            found.append(Series("", "processes", "", "", [], [self.summary["nprocs"]]))
        for table, name in zip(self.tables, self._names(), strict=True):
            found += _columns(table, name)
        return found

    def _names(self) -> list[str]:
        """As little as tells the tables apart."""
        titles = len({table.title for table in self.tables}) > 1
        types = len({table.datatype for table in self.tables}) > 1
        seen: Counter[tuple[str, str]] = Counter()
        names = []
        for table in self.tables:
            name = _joined(table.title * titles, table.datatype * types)
            seen[name, table.section] += 1
            number = seen[name, table.section]
            names.append(name if number == 1 else _joined(name, f"table {number}"))
        return names


_START_UP = {"avg_ms": "init_time", "min_ms": "min_init_time", "max_ms": "max_init_time"}


def _joined(*words: str) -> str:
    return " ".join(filter(None, words))


def _columns(table: Table, name: str) -> Iterable[Series]:
    labelled = table.columns[0] == "Operation"
    first = int(table.sized or labelled)
    groups = [(_joined(name, str(row[0])), [row]) for row in table.rows] if labelled else []
    for series, rows in groups or [(name, table.rows)]:
        for index in range(first, table.width):
            heading = table.columns[index - table.by_window]
            label = series
            if table.by_window:
                label = _joined(series, f"window={heading}")
                heading = "Messages/s" if "Rate" in table.section else "MB/s"
            points = [(row[0], v) for row in rows if isinstance(v := row[index], float)]
            if points:
                metric, unit = _metric(heading)
                sizes = [int(size) for size, _ in points] if table.sized else []
                values = [value for _, value in points]
                yield Series(label, metric, unit, _BETTER.get(metric, ""), sizes, values)


def _metric(heading: str) -> tuple[str, str]:
    words, _, unit = heading.partition("(")
    name = re.sub(r"\W+", "_", words.lower()).strip("_")
    return _NAMES.get(name, name), unit.rstrip(")") or (heading if "/s" in heading else "")
