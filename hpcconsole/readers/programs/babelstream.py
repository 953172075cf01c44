"""BabelStream, once called GPU-STREAM. It prints no closing line, and only failed validations."""

import re
from collections import Counter
from collections.abc import Iterator

from hpcconsole.readers.base import Asked, Fault, Kind
from hpcconsole.readers.programs.common import NUMBER, Benchmark, Match, on
from hpcconsole.readers.programs.stream import in_cache

_CLASSIC = ("copy", "mul", "add", "triad", "dot")
_ROW = r"(Copy|Mul|Add|Triad|Dot|Nstream)"
_MEGABYTES = {"K": 1e-3, "M": 1, "G": 1e3, "T": 1e6}
_MEGABYTES |= {"Ki": 2**10 / 1e6, "Mi": 2**20 / 1e6, "Gi": 2**30 / 1e6, "Ti": 2**40 / 1e6}


class BabelStream(Benchmark):
    program = "BabelStream"
    proof = "the last row of its table"
    signature = re.compile(
        r"(?<![\w/.=-])(?:BabelStream|GPU-STREAM)\s*$|Running +(?:\w+ +)?kernels +\d+ times"
        r"|Function +[KMGT]i?B(?:ytes/sec|/s) +Min|function,num_times,"
    )
    keywords = (
        *("BabelStream", "GPU-STREAM", "Version: ", " times", "Array size: ", "Function "),
        *("function,", "alidation", "terminate called"),
    )
    complaints = re.compile(r"Validation failed|FAILED validation|terminate called after")

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._kernels: tuple[str, ...] = _CLASSIC
        self._has_dot = True
        self._versions = 0
        self._rows: Counter[str] = Counter()
        self._scale = 1.0

    @on(r"(BabelStream|GPU-STREAM)$")
    def _banner(self, _: Match) -> None:
        self.in_table = True

    @on(r"Version: (\d+)\.")
    def _version(self, found: Match) -> None:
        if self.in_table:
            self._has_dot = found[1] not in ("0", "1", "2")
            self.runs.go_on()
            self._versions += 1

    @on(r"Running +(?:Running +)?(\w+) +(?:kernels +)?\d+ times")
    def _chosen(self, found: Match) -> None:
        chosen = found[1].lower()
        if chosen in (*_CLASSIC, "nstream"):
            self._kernels = (chosen,)
        elif chosen == "all":
            self._kernels = (*_CLASSIC, "nstream")
        elif chosen in ("kernels", "classic"):
            self._kernels = _CLASSIC if self._has_dot else _CLASSIC[:-1]
        else:
            return
        self.runs.go_on()
        self.in_table = True

    @on(rf"Array size: ({NUMBER}) ([KMGT]i?)B")
    def _size(self, found: Match) -> None:
        mebibytes = float(found[1]) * _MEGABYTES[found[2]] / _MEGABYTES["Mi"]
        if why := in_cache(mebibytes, "--arraysize"):
            self.measured.void = why

    @on(r"Function +([KMGT]i?)B|function,num_times,.*max_((?i:[KMGT]i?))(?i:b)")
    def _columns(self, found: Match) -> None:
        self.runs.go_on()
        self.in_table = True
        self._scale = _MEGABYTES[(found[1] or found[2]).capitalize()]

    @on(rf"{_ROW}(?:\s+|,\d+,\d+,\d+,)({NUMBER})(?:[\s,]+{NUMBER}){{3}}")
    def _row(self, row: Match) -> None:
        self._add(row[1].lower(), row[2], self._scale)

    @on(rf"Bandwidth \(([KMGT]i?)B/s\): +({NUMBER})")
    def _triad_only(self, found: Match) -> None:
        self._add("triad", found[2], _MEGABYTES[found[1]])

    def _add(self, kernel: str, rate: str, scale: float) -> None:
        self.measured.add(kernel, rate, "MB/s", scale=scale)
        self._rows[kernel] += 1
        if all(self._rows[each] for each in self._kernels):
            self._rows -= Counter(self._kernels)
            self.runs.end()
            self.in_table = self._versions > self.runs.ended

    def faults(self) -> Iterator[Fault]:
        if self._versions > self.runs.ended:
            yield Fault(Kind.TRUNCATED, f"one of BabelStream's runs stopped before {self.proof}")
