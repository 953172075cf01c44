"""nccl-tests and rccl-tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from hpcconsole.base.text import count
from hpcconsole.base.units import format_size
from hpcconsole.readers.base import Asked, Fault, Kind
from hpcconsole.readers.programs.common import NUMBER, WHOLE, Benchmark, Match, on

_CELL = rf"(?:{NUMBER}\*?|N/A)"
_DEBUG = re.compile(r"(\S*):\d+:\d+ +(?:\[\d+\] )?(?:\S+ )?NCCL (?:INFO|WARN)")


@dataclass
class _Table:
    least: int = 0
    most: int = 0
    step: int = 0
    multiplies: bool = True
    gpus_a_process: int = 1
    ranks: int = 0
    columns: list[str] = field(default_factory=list)
    rows: int = 0
    last_size: int = 0
    variant: str = ""
    void: str = ""
    is_in_bounds: bool = False

    @property
    def sizes(self) -> int:
        """How many it should have."""
        if not self.multiplies:
            return (self.most - self.least) // max(self.step, 1) + 1
        sizes, size = 1, self.least
        while self.step > 1 and 0 < (size := size * self.step) <= self.most:
            sizes += 1
        return sizes


class Nccl(Benchmark):
    program = "nccl-tests"
    proof = '"Avg bus bandwidth"'
    signature = re.compile(
        r"# (?:nThread \d+ nGpus|[nr]ccl-tests version|Collective test starting)"
        r"|(?<!\S)[\w.-]{1,99}: Test (?:NCCL|CUDA|HIP) failure"
    )
    keywords = ("# nThread ", "ccl-tests version", "# Collective test", ": Test ")
    complaints = re.compile(
        # A rank that only lost its peer is not to blame.
        r"(?<![\w.-])(?P<host>[\w.-]{1,99}): Test (?:NCCL|CUDA|HIP) failure(?!.*remote process)"
        r"|: Test (?:NCCL failure|failure|timeout)|# (?:Out of bounds|Avg bus).*FAILED"
    )

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._table = _Table()
        self._fragment: list[str] = []
        self._names: dict[str, None] = {}
        self._name = ""
        self._announced = 0

    def benchmark(self) -> str:
        return "_".join(self._names)

    @on(r"# Collective test starting: (\w+?)(?:_perf\w*)?$")
    def _named(self, found: Match) -> None:
        self._names[found[1]] = None
        self._name = found[1]
        self._announced += 1

    @on(
        rf"# nThread ({WHOLE}) nGpus ({WHOLE}) minBytes ({WHOLE}) maxBytes ({WHOLE}) "
        rf"step: ({WHOLE})\((factor|bytes)\).*validation: (\d+)"
    )
    def _began(self, found: Match) -> None:
        self.runs.begin()
        self.in_table = True
        threads, gpus, least, most, step = map(int, found.groups()[:5])
        self._table = _Table(least, most, step, found[6] == "factor", threads * gpus)
        if found[7] == "0":
            self._table.void = "validation was off, so the results may be wrong; pass -c 1"

    @on(rf"# Reducing maxBytes to ({WHOLE})")
    def _reduced(self, found: Match) -> None:
        self._table.most = int(found[1])
        self.note(f"the GPUs' memory held messages only up to {format_size(int(found[1]))}")

    @on(r"# +Rank +\d+ ")
    def _rank(self, _: Match) -> None:
        self._table.ranks += 1

    @on(r"# +(size +count .*\b(?:cpu)?time .*\bbusbw .*)")
    def _columns(self, found: Match) -> None:
        self._table.columns = found[1].replace("cputime", "time").split()

    @on(rf"{WHOLE} +\d+ +[a-z]\w+.*")
    def _row_began(self, found: Match) -> None:
        self._fragment = []
        self._take(found[0])

    @on(rf"{_CELL}(?: +{_CELL}){{3}}.*")
    def _row_went_on(self, found: Match) -> None:
        if self._fragment:
            self._take(found[0])

    def _take(self, text: str) -> None:
        """A row is printed in parts, and NCCL's debug lines land between them."""
        if debug := _DEBUG.search(text):
            text = text[: debug.start()]
            if re.match(r"\d|N/A", debug[1]) and len(self._fragment + text.split()) > 5:
                text += " N/A"  # a count of wrong values, run together with the host's name
        self._fragment += text.split()
        columns, cells = self._table.columns, self._fragment
        if not columns:
            return
        first = columns.index("time")
        if len(cells) < 3 + len(columns) - first:
            return
        self._fragment = []
        if len(cells) < len(columns):  # redop and root may be blank
            cells = cells[:3] + [""] * (len(columns) - len(cells)) + cells[3:]
        if re.fullmatch(rf"(?:{_CELL} ){{4}}", " ".join(cells[first : first + 4]) + " "):
            self._row(list(zip(columns, cells, strict=False)))

    def _row(self, cells: list[tuple[str, str]]) -> None:
        self._table.rows += 1
        out_of_place = dict(reversed(cells))
        size = int(out_of_place["size"])
        for column, cell in cells:
            if column == "#wrong" and re.fullmatch(NUMBER, cell) and float(cell):
                self.report(f"{cell} wrong values at {format_size(size)}")
        if size:
            # With -d all or -o all, the sizes begin again for each.
            if size < self._table.last_size:
                self._table.variant = f"{cells[2][1]} {out_of_place.get('redop', '')}".strip()
            self._table.last_size = size
            variant = f"{self._name} {self._table.variant}".strip()
            rate = out_of_place["busbw"].rstrip("*").replace("N/A", "nan")
            self.measured.add(
                "busbw", rate, "GB/s", variant=variant, size=size, void=self._table.void
            )

    @on(r"# Out of bounds values *: 0 OK")
    def _in_bounds(self, _: Match) -> None:
        self._table.is_in_bounds = True

    @on(rf"# Avg bus bandwidth *: ({NUMBER})")
    def _ended(self, found: Match) -> None:
        table = self._table
        self.runs.end()
        self.in_table = bool(self.runs.open)
        self.measured.add("avg_busbw", found[1], "GB/s", variant=self._name, void=table.void)
        self._hold_gpus(table)
        if not table.is_in_bounds:
            self.reject(Kind.UNPROVEN, 'did not print "Out of bounds values : 0 OK"')
        if table.rows < table.sizes:
            self.reject(Kind.TRUNCATED, f"printed {table.rows} of {table.sizes} sizes")

    def _hold_gpus(self, table: _Table) -> None:
        asked = self.asked
        wanted = max(
            table.gpus_a_process * (asked.ranks or 1), (asked.gpus or 0) * (asked.nodes or 1)
        )
        if table.ranks < wanted:
            reason = f"joined {count(table.ranks, 'GPU')} of the {wanted} asked for"
            self.reject(Kind.NOT_AS_ASKED, reason)
        if table.ranks == 1:
            self.reject(Kind.NOT_AS_ASKED, "ran on one GPU alone, which measures no link")

    def faults(self) -> Iterator[Fault]:
        if self._announced > self.runs.ended:
            yield Fault(Kind.TRUNCATED, f"nccl-tests stopped before {self.proof}")
