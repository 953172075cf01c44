"""HPCG's report, as text or YAML. The reference build writes it only to a file."""

import re
from collections.abc import Iterator

from hpcconsole.readers.base import Asked, Fault, Kind
from hpcconsole.readers.programs.common import NUMBER, WHOLE, Benchmark, Match, on
from hpcconsole.readers.programs.options import Options

_SHORT = 10  # seconds
_SECTION = r"(?:[\w ]{1,40}::\s*)?"  # the text form repeats it on each line


class Hpcg(Benchmark):
    program = "HPCG"
    proof = '"HPCG result is VALID"'
    signature = re.compile(
        r"(?<!\S)HPCG-Benchmark(?: version.*)?\s*$|HPCG-NVIDIA \d"
        r"|(?:Machine Summary::)?Distributed Processes[=:]|(?:Final Summary ?::)?HPCG result is"
    )
    keywords = ("HPCG", "Distributed Processes", "FAILED", "execution time (sec) is")
    complaints = re.compile(r"HPCG result is[=: ]+INVALID|\bResult[=:] ?FAILED")

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._reports = 0
        self._seconds = Options.of(r"xhpcg\w*", asked).seconds("--rt", "-t")

    @on(r"HPCG-Benchmark(?: version.*)?$|HPCG-NVIDIA \d")
    def _heading(self, _: Match) -> None:
        self.runs.go_on()

    @on(rf"{_SECTION}Distributed Processes[=: ]+({WHOLE})")
    def _ranks(self, found: Match) -> None:
        self.runs.go_on()
        self._reports += 1
        self.hold_ranks(int(found[1]))

    @on(rf"{_SECTION}HPCG result is VALID with a GFLOP/s rating of[=: ]+({NUMBER})")
    def _rating(self, found: Match) -> None:
        self.runs.end()
        self.measured.add("gflops", found[1], "GFLOP/s")

    @on(rf"{_SECTION}Results are valid but execution time \(sec\) is[=: ]+({NUMBER})")
    def _time(self, found: Match) -> None:
        seconds = float(found[1])
        if self._seconds and seconds < self._seconds / 2:  # it only estimates how many sets fit
            reason = f"ran for {seconds:g} s of the {self._seconds:g} s asked for"
            self.reject(Kind.NOT_AS_ASKED, reason)
        if seconds < _SHORT:
            self.measured.void = f"under {_SHORT} s is too short for a steady rate; run it for 60"

    def faults(self) -> Iterator[Fault]:
        if self._reports > self.runs.ended:
            yield Fault(Kind.TRUNCATED, f"one of HPCG's reports stops before {self.proof}")
