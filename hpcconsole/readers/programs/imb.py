"""Intel's MPI Benchmarks: IMB-MPI1, -EXT, -NBC, -RMA and -P2P."""

import re
from dataclasses import dataclass, field

from hpcconsole.base.units import format_size
from hpcconsole.readers.base import Asked, Kind
from hpcconsole.readers.programs.common import NUMBER, WHOLE, Benchmark, Match, on

_TIMES = ("t[usec]", "t_avg[usec]", "t_pure[usec]")
_COLLECTIVE = re.compile(r"(?i)i?(?:all(?:gather|reduce|toall)|bcast|gather|reduce|scatter)")


@dataclass
class _Table:
    name: str
    processes: int = 0
    mode: str = ""
    columns: list[str] = field(default_factory=list)
    rows: int = 0
    last_size: int | None = None


class Imb(Benchmark):
    program = "IMB"
    proof = '"All processes entering MPI_Finalize"'
    signature = re.compile(r"# +Intel ?\(R\) MPI Benchmark|# Benchmarking [A-Z][\w-]+\s*$")
    keywords = ("MPI Benchmark", "# Benchmarking ", "Invalid benchmark name", ": Error ")
    complaints = re.compile(
        r"\d+ +(?:time-out|out-of-mem|int-overflow)\b|Benchmark \S+ (?:is )?invalid for"
        r"|BENCHMARKS? (?:FAILED|UNSUCCESSFUL)|Invalid benchmark name|: Error \w+, ?size ="
    )

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._announced: list[str] = []
        self._is_listing = False
        self._largest: int | None = None
        self._table: _Table | None = None
        self._ranks = 0
        self._names: dict[str, None] = {}

    def benchmark(self) -> str:
        return "_".join(self._names).lower()

    @on(r"# +Intel ?\(R\) MPI Benchmark")
    def _began(self, _: Match) -> None:
        self.runs.begin()
        self.in_table = True
        self._largest, self._ranks = None, 0

    @on(rf"# Maximum message length in bytes: +({WHOLE})")
    def _sizes(self, found: Match) -> None:
        self._largest = int(found[1])

    @on(r"# List of Benchmarks to run")
    def _list(self, _: Match) -> None:
        self._is_listing = True

    @on(r"# (?:\(Multi-\))?(\w+)$")
    def _listed(self, found: Match) -> None:
        if self._is_listing:
            self._announced.append(found[1].lower())

    @on(r"# Benchmarking (?:Multi-)?(\w+)")
    def _table_began(self, found: Match) -> None:
        self.runs.go_on()
        self._close_table()
        self.in_table, self._is_listing = True, False
        self._table = _Table(found[1])
        self._names[found[1]] = None
        self._announced = [name for name in self._announced if name != found[1].lower()]

    @on(rf"# (?:#processes = ({WHOLE})|\( *({WHOLE}) groups of +({WHOLE}) process)")
    def _processes(self, found: Match) -> None:
        if self._table:
            self._table.processes = int(found[1] or int(found[2]) * int(found[3]))
            self._ranks = max(self._ranks, self._table.processes)

    @on(rf"# \( *({WHOLE}) additional process")
    def _waiting(self, found: Match) -> None:
        if self._table:
            self._ranks = max(self._ranks, self._table.processes + int(found[1]))

    @on(r"# +MODE: ([\w-]+)")
    def _mode(self, found: Match) -> None:
        if self._table:
            self._table.mode = found[1].lower()

    @on(r"(?:Group +)?(?:#bytes +)?#repetitions .*")
    def _columns(self, found: Match) -> None:
        if self._table:
            self._table.columns = found[0].split()

    @on(rf"{WHOLE}(?:\s+{NUMBER})+$")
    def _row(self, row: Match) -> None:
        table, numbers = self._table, row[0].split()
        if not table or len(numbers) != len(table.columns):
            return
        cells = dict(zip(table.columns, numbers, strict=True))
        if not re.fullmatch(WHOLE, cells.get("#bytes", "0")):
            return
        size = int(cells["#bytes"]) if "#bytes" in cells else None
        if self._largest and table.last_size and size and size > 2 * table.last_size:
            self.reject(Kind.TRUNCATED, f"lacks the row before {format_size(size)} in {table.name}")
        table.rows, table.last_size = table.rows + 1, size
        if float(cells.get("defects", 0)):
            self.report(f"{table.name} received wrong data")
        self._measure(table, size, cells)

    def _measure(self, table: _Table, size: int | None, cells: dict[str, str]) -> None:
        group = f"group {cells['Group']}" if "Group" in cells else ""
        variant = " ".join(filter(None, [table.name, f"x{table.processes}", table.mode, group]))
        # A collective of no bytes returns at once, so no node is to be judged by its time.
        is_empty = size == 0 and _COLLECTIVE.match(table.name)
        if time := next((cells[name] for name in _TIMES if name in cells), ""):
            better, device = ("", "empty") if is_empty else ("lower", "")
            self.measured.add(
                "latency", time, "us", better=better, device=device, variant=variant, size=size
            )
        if size and "Mbytes/sec" in cells:
            self.measured.add("bandwidth", cells["Mbytes/sec"], "MB/s", variant=variant, size=size)

    @on(r"# All processes entering MPI_Finalize")
    def _ended(self, _: Match) -> None:
        if not self._table:
            self.reject(Kind.NO_TABLE, "ran no benchmark")
        self._close_table()
        if self._announced:
            self.reject(Kind.TRUNCATED, f"did not run {self._announced[0]}, which it announced")
        self.hold_ranks(self._ranks)
        self.runs.end()
        self.in_table = bool(self.runs.open)

    def _close_table(self) -> None:
        table, self._table = self._table, None
        if not table:
            return
        if not table.rows:
            self.reject(Kind.NO_ROWS, f"printed no rows for {table.name}")
        elif self._largest and table.last_size is not None and 2 * table.last_size <= self._largest:
            sizes = f"{format_size(table.last_size)}, short of {format_size(self._largest)}"
            self.reject(Kind.TRUNCATED, f"stopped {table.name} at {sizes}")
