"""One table of OSU's, filled a line at a time. It notices rows that were left unfinished."""

import re
from collections import deque
from dataclasses import dataclass, field

from hpcconsole.readers.metrics import step_of
from hpcconsole.readers.osu.command import Command

Cell = float | str

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*+(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_PLAIN_NUMBERS = re.compile(r"\s*+(?:[0-9]++(?:\.[0-9]+)?(?:\s++|$))+")
"""As nearly every row is, so that its cells need not be told apart one by one."""
_WORD = re.compile(r"pass(?:ed)?|fail(?:ed)?|skipped|n/a", re.IGNORECASE)
_MOST_DIGITS = 15
ROW_START = (
    rf"shmem_|(?=[-+\dNnIiPpFfSs])(?i:(?>{_NUMBER.pattern}|{_WORD.pattern}))"
    # Not a date, a longer word, or a sentence such as "2 more processes have...".
    r"(?![-.:/,]|(?<=[A-Za-z])\w| (?!(?i:nan|inf|pass|fail|skip))[A-Za-z]+ )"
)
"""How a line starts that can be a row, or a part of one."""
_SIZE_HEADING = re.compile(r"(?:Size|Bytes)\b")
_COUNTS = ("Iterations", "Partitions", "Transmit Size", "Errors")


@dataclass(eq=False)
class Table:
    title: str
    version: str
    datatype: str
    section: str
    columns: list[str]
    header: str
    source: str = ""
    command: Command = field(default_factory=Command)
    """The one that was echoed before it, if one was."""
    names_gpu: bool = False
    rows: list[list[Cell]] = field(default_factory=list)
    steps: list[float] = field(default_factory=list)
    """What the last digit of each cell of the first row is worth. A column has one format."""
    followed_by: str = ""
    """The first line after its last row that is not OSU's own."""
    closed: bool = False
    """Whether OSU printed its validation summary, which comes after the last row."""
    _partial: list[str] = field(default_factory=list)
    """The cells of a row that broke off, and that a later line may finish."""
    _sizes: list[int] = field(default_factory=list)
    _lost_row: bool = False
    _last_lines: deque[str] = field(default_factory=lambda: deque(maxlen=3))

    def __post_init__(self) -> None:
        self.set_header(self.header, self.columns)

    def set_header(self, header: str, columns: list[str]) -> None:
        self.header, self.columns = header, columns
        self.by_window = columns[0].isdecimal()
        """`osu_mbw_mr -V`: columns are window sizes, and rows start with an unlabelled size."""
        self.by_operation = columns[0] == "Operation"
        self.sized = self.by_window or bool(_SIZE_HEADING.match(columns[0]))
        self.width = len(columns) + 1 if self.by_window else len(columns)

    @property
    def sizes(self) -> list[int]:
        if self.sized and len(self._sizes) < len(self.rows):
            self._sizes = [int(row[0]) for row in self.rows]
        return self._sizes

    @property
    def torn(self) -> bool:
        """Whether some row was begun and never finished."""
        return self._lost_row or bool(self._partial) or self._last_row_is_cut()

    def take(self, line: str) -> bool:
        """Adds the row that the line holds or completes. False if it holds any other text."""
        words = line.split()
        is_plain = not self._partial and _PLAIN_NUMBERS.fullmatch(line)
        if is_plain and self.rows and len(words) == self.width and self._could_come_next(words[0]):
            self._add(line, list(map(float, words)))
            return True
        return self._take_cells(line, words, words if is_plain else self._leading_cells(words))

    def _take_cells(self, line: str, words: list[str], cells: list[str]) -> bool:
        only_cells = len(cells) == len(words)
        if self._partial and only_cells and len(self._partial) + len(cells) == self.width:
            cells, self._partial = self._partial + cells, []  # a warning had split this row
            line = " ".join(cells)
        if not cells or not self._could_come_next(cells[0]):
            return False
        if not (only_cells or re.match(ROW_START, line.lstrip())):
            return False
        if len(cells) < self.width:
            if self._broke_off(line, cells):
                self._replace_partial(cells)
            return False
        if len(cells) > self.width:
            if only_cells and self._broke_off(line, cells):
                self._lost_row = True
            return False
        if self._partial:
            self._replace_partial([])
        if not self.rows:
            self.steps = [step_of(cell) for cell in cells]
        self._add(line, list(map(_cell, cells)))
        return only_cells

    def _add(self, line: str, row: list[Cell]) -> None:
        self._last_lines.append(line.rstrip())
        self.rows.append(row)
        self.followed_by = ""

    def _replace_partial(self, cells: list[str]) -> None:
        if self._partial:
            self._lost_row = True
        self._partial = cells

    def _leading_cells(self, words: list[str]) -> list[str]:
        cells = words[:1] if self.by_operation else []
        for word in words[len(cells) :]:
            if not (_NUMBER.fullmatch(word) or _WORD.fullmatch(word)):
                break
            cells.append(word)
        return cells

    def _could_come_next(self, first_cell: str) -> bool:
        if self.by_operation:
            return first_cell.startswith("shmem_")
        if not self.sized:
            return not self.rows
        if not (len(first_cell) <= _MOST_DIGITS and first_cell.isascii() and first_cell.isdigit()):
            return False
        return not self.rows or int(first_cell) > float(self.rows[-1][0])

    def _broke_off(self, line: str, cells: list[str]) -> bool:
        """Tells a row that broke off from a message such as "2 more processes have..."."""
        if not self.sized or not re.match(r"\s*\d+(?:  |\t|\s*$)", line):
            return False
        return not self.rows or int(cells[0]) == max(2 * float(self.rows[-1][0]), 1)

    def _last_row_is_cut(self) -> bool:
        """OSU prints a column in one format, so a cell of another was cut or written over."""
        if not self._last_lines:
            return False
        *earlier, line = self._last_lines
        cells = line.split()
        if len(cells) > self.width:
            return True
        line_above = earlier[-1] if earlier else self.header
        if self.columns[-1] in _COUNTS and _is_out_of_line(line, line_above):
            return True
        headings = ["Size", *self.columns] if self.by_window else self.columns
        first_measured = 1 if self.sized or self.by_operation else 0
        for index in range(first_measured, len(headings)):
            above = [each.split()[index] for each in earlier]
            if headings[index] not in _COUNTS and _is_misshapen(
                headings[index], cells[index], above
            ):
                return True
        return False


def _cell(word: str) -> Cell:
    return float(word) if _NUMBER.fullmatch(word) else word


def _is_misshapen(heading: str, cell: str, above: list[str]) -> bool:
    if heading == "Validation" and not _WORD.fullmatch(cell):
        return True
    if not cell.replace(".", "").isdecimal():
        return any(word != cell and word.startswith(cell) for word in above)
    if len(above) < 2 and _decimals(cell) < 2:
        return True  # too few rows to show a format, so OSU's usual one is expected
    formats = {_decimals(word) for word in above}
    return len(formats) == 1 and _decimals(cell) not in formats


def _decimals(number: str) -> int:
    return len(number.partition(".")[2])


def _is_out_of_line(line: str, above: str) -> bool:
    """Whether a right-aligned count ends short of the one above it, when the rest lines up."""
    rest, rest_above = (each.rsplit(maxsplit=1)[0] for each in (line, above))
    padded = line[len(rest) :].startswith("  ")
    return padded and len(rest) == len(rest_above) and len(line) != len(above)
