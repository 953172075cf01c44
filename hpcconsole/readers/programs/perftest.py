"""perftest: ib_write_bw, ib_read_lat and their like, from either end or from both."""

import re

from hpcconsole.base.units import format_size
from hpcconsole.readers.base import Asked, Kind
from hpcconsole.readers.metrics import MOST_VALUES
from hpcconsole.readers.programs.common import NUMBER, WHOLE, Benchmark, Match, on
from hpcconsole.readers.programs.options import Options

_TITLE = (
    r"((?:RDMA_Write(?:_imm)?|RDMA_Read|Send(?:_imm)?|Atomic) (?:\w+ ){0,4}?(?:BW|Latency)"
    r"(?: Multicast)?) Test"
)
_UNITS = {"MB/sec": "MiB/s", "MiB/sec": "MiB/s", "Gb/sec": "Gbit/s"}  # its MB has 2^20 bytes
_LARGEST = 1 << 23  # with -a
_NO_DEVICE = "Did not detect devices|Unable to find the Infiniband|No IB devices found"


class Perftest(Benchmark):
    program = "perftest"
    proof = "the dashes that close its table"
    signature = re.compile(rf"{_TITLE}|{_NO_DEVICE}|#bytes +#iterations ")
    keywords = (
        *(
            " BW Test",
            " Latency Test",
            " Multicast Test",
            "#iterations",
            "Did not detect",
            "Unable to ",
            "IB device",
        ),
        *("Completion with", "Failed ", "Couldn't ", "state is Down", "Waiting for client"),
    )
    complaints = re.compile(
        rf"{_NO_DEVICE}|IB device (?P<device>\w+) not found|Completion with error|state is Down"
        r"|Failed (?:status \d|to (?:complete run_iter|exchange data|modify QP|create))"
        r"|Couldn't (?:connect|allocate|create|post|get context|listen|read remote)"
        r"|Unable to (?:init the socket|open file descriptor|Connect the HCA|read to socket)"
    )

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._options = Options.of(r"ib_(?:write|read|send|atomic)_(?:bw|lat)", asked)
        self._titles: dict[str, None] = {}
        self._title = ""
        self._servers_waiting = 0
        self._is_connected = True
        self._column: tuple[int, str, str] | None = None
        self._sizes: list[int] = []
        self._last_rate = 0.0
        self._seen: set[tuple[str, str, str]] = set()

    def benchmark(self) -> str:
        return "_".join(self._titles).lower().replace(" ", "_")

    @on(r"\* Waiting for client")
    def _waiting(self, _: Match) -> None:
        self.runs.begin()
        self._servers_waiting += 1

    @on(_TITLE)
    def _began(self, found: Match) -> None:
        if self._servers_waiting:
            self._servers_waiting -= 1
        else:
            self.runs.begin()
        self.in_table = True
        self._title, self._sizes, self.device = found[1], [], ""
        self._titles[found[1]] = None
        if "Bidirectional" in found[1]:
            self.note("the bandwidth is that of both directions together")

    @on(r"Dual-port .*Device\s*: (\S+)")
    def _adapter(self, found: Match) -> None:
        self.device = found[1]

    @on(r"Connection type\s*: (\w+)")
    def _connection(self, found: Match) -> None:
        self._is_connected = found[1] in ("RC", "UC", "XRC", "DC")

    @on(r"#bytes +#iterations .*")
    def _heading(self, found: Match) -> None:
        self.runs.go_on()
        self.in_table = True
        columns = found[0].replace("BW ", "BW_").split()
        self._column = None
        for place, name in enumerate(columns):
            if name.startswith("BW_average["):
                unit = name.removeprefix("BW_average[").rstrip("]")
                self._column = (place, "bandwidth", _UNITS.get(unit, unit))
            elif name in ("t_typical[usec]", "t_avg[usec]"):  # old versions have only the first
                self._column = (place, "latency", "us")

    @on(rf"({WHOLE})\s+\d+(?:\s+{NUMBER}){{2,}}$")
    def _row(self, row: Match) -> None:
        cells = row[0].split()
        if not self._column or len(cells) <= self._column[0]:
            return
        place, metric, unit = self._column
        if len(self._sizes) < MOST_VALUES:
            self._sizes.append(int(row[1]))
        self._last_rate = float(cells[place])
        key = (self.device, self._title, " ".join(cells))
        if key not in self._seen and len(self._seen) < MOST_VALUES:  # both ends print the same row
            self._seen.add(key)
            self.measured.add(
                metric,
                cells[place],
                unit,
                better="lower" if metric == "latency" else "higher",
                device=self.device,
                variant=self._title,
                size=int(row[1]),
            )

    @on(r"-{20,}$")
    def _dashes(self, _: Match) -> None:
        if not self._sizes:
            return
        self.runs.end()
        self.in_table = bool(self.runs.open)
        first, last, rows = self._sizes[0], self._sizes[-1], len(self._sizes)
        self._sizes, self.device = [], ""
        has_all_sizes = self._options.has("-a", "--all") or first < last
        if has_all_sizes and self._is_connected and (last < _LARGEST or first * 2**rows <= last):
            self.reject(Kind.TRUNCATED, f"printed only {rows} sizes, up to {format_size(last)}")
        size = self._options.number("-s", "--size")
        if size and not has_all_sizes and last != size:
            self.reject(Kind.NOT_AS_ASKED, f"sent {format_size(last)}, not {format_size(size)}")
        if not self._last_rate:
            self.reject(Kind.NO_ROWS, f"measured 0 at {format_size(last)}")
