"""HPL, in Netlib's and the vendors' builds, and inside HPC Challenge."""

import re
from collections.abc import Iterator

from hpcconsole.readers.base import Asked, Fault, Kind
from hpcconsole.readers.programs.common import NUMBER, WHOLE, Benchmark, Match, on

_LEAST_N = 100  # the HPL.dat that comes with the source has sizes of about 30


class Hpl(Benchmark):
    program = "HPL"
    proof = '"End of Tests."'
    signature = re.compile(
        r"HPLinpack \d\S* +--|HPL-NVIDIA \d|This is the DARPA/DOE HPC Challenge"
        r"|T/V +(?:SWP +)?N +NB +P +Q|HPL ERROR from process"
    )
    keywords = (
        *("HPL", "HPC Challenge", "T/V ", "WR", "WC", "||Ax-b||", " tests ", "End of Tests"),
        *("Success=", ">>> "),
    )
    complaints = re.compile(
        r"\|\|Ax-b\|\|.*FAILED|\b[1-9]\d* tests (?:completed and failed|skipped because)"
        r"|\bSuccess=0|>>> (?:Need at least|Illegal input|Memory allocation|.*<<<)"
    )

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._rows = self._unchecked = self._counted = self._passed = self._largest_grid = 0
        self._banners = self._open_hpcc = self._successes_owed = 0

    @on(r"This is the DARPA/DOE HPC Challenge")
    def _hpcc_began(self, _: Match) -> None:
        self.runs.go_on()
        self._open_hpcc += 1
        self._successes_owed += 1

    @on(r"Success=1")
    def _hpcc_succeeded(self, _: Match) -> None:
        self._successes_owed = max(0, self._successes_owed - 1)

    @on(r"End of HPC Challenge tests")
    def _hpcc_ended(self, _: Match) -> None:
        self._open_hpcc = max(0, self._open_hpcc - 1)

    @on(r"HPLinpack \d")
    def _banner(self, _: Match) -> None:
        self.runs.go_on()
        if not self._open_hpcc:  # which prints it twice
            self._banners += 1

    @on(r"HPL-NVIDIA \d|T/V ")
    def _heading(self, _: Match) -> None:
        self.runs.go_on()

    @on(r"HPL ERROR from process")
    def _error(self, _: Match) -> None:
        self.runs.go_on()
        self.reject(Kind.UNPROVEN, "reported an error")

    @on(
        # AMD's build has a column before N, and NVIDIA's a rate for each GPU after the last.
        rf"(?P<variant>W[RC]\w*)\s+(?:\d+\s+)?(?P<n>\d+)\s+(?P<nb>\d+)\s+(?P<p>{WHOLE})\s+"
        rf"(?P<q>{WHOLE})\s+\d+\.\d+\s+(?P<rate>{NUMBER})(?:\s|$)"
    )
    def _row(self, row: Match) -> None:
        self.runs.go_on()
        self._rows += 1
        self._unchecked += 1
        self._largest_grid = max(self._largest_grid, int(row["p"]) * int(row["q"]))
        variant = f"{row['variant']} N={row['n']} NB={row['nb']} {row['p']}x{row['q']}"
        void = ""
        if float(row["n"]) < _LEAST_N:
            void = f"an N under {_LEAST_N} only tries the build; size it to most of the memory"
        self.measured.add("gflops", row["rate"], "GFLOP/s", variant=variant, void=void)

    @on(rf"\|\|Ax-b\|\|.*=\s*(?P<residual>{NUMBER}) \.+ PASSED")
    def _residual(self, found: Match) -> None:
        self._unchecked = max(0, self._unchecked - 1)
        if not float(found["residual"]) < 16:  # HPL.dat can raise the limit, and nan slips through
            self.report(f"the residual {found['residual']} is not under the standard limit of 16")

    @on(rf"Finished\s+({WHOLE}) tests with")  # PTRANS, in hpcc, has a comma there
    def _tally(self, found: Match) -> None:
        self._counted += int(found[1])

    @on(rf"({WHOLE}) tests completed and passed residual checks,")
    def _tally_passed(self, found: Match) -> None:
        self._passed += int(found[1])

    @on(r"End of Tests\.")
    def _ended(self, _: Match) -> None:
        self.runs.end()
        if self._largest_grid:
            self.hold_ranks(self._largest_grid)
        self._largest_grid = 0

    def faults(self) -> Iterator[Fault]:
        if self._open_hpcc or self._successes_owed:
            yield Fault(Kind.TRUNCATED, 'hpcc stopped before "Success=1" and its last line')
        if self._banners > self.runs.ended:
            yield Fault(Kind.TRUNCATED, f"one of HPL's runs stopped before {self.proof}")
        if not self._rows:
            yield Fault(Kind.NO_ROWS, "HPL printed no result")
        if self._unchecked:
            reason = "HPL did not check its residual: give HPL.dat a threshold of 16.0"
            yield Fault(Kind.UNPROVEN, reason)
        if not self._rows == self._counted == self._passed:
            tally = f"{self._passed} passed of {self._counted}"
            yield Fault(Kind.TRUNCATED, f"HPL's results number {self._rows}, but it counts {tally}")
