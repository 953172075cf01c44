"""mdtest 1.9 to 4."""

import re
from collections.abc import Iterator

from hpcconsole.readers.base import Asked, Fault, Kind
from hpcconsole.readers.metrics import Series
from hpcconsole.readers.programs.common import NUMBER, WHOLE, Benchmark, Match, on
from hpcconsole.readers.programs.options import Options

_PHASES = {"-C": "creation", "-T": "stat", "-E": "read", "-r": "removal"}


class Mdtest(Benchmark):
    program = "mdtest"
    proof = '"-- finished at"'
    signature = re.compile(
        r"mdtest-\d\S* was launched with|-- started at \d\d/\d\d/\d{4} [\d:]+ --"
    )
    keywords = (
        " was launched with",
        "-- started at",
        "-- finished at",
        "nable to ",
        "ERROR: verif",
        "FAILED in ",
        "verification error",
    )
    complaints = re.compile(
        r"(?:WARNING|ERROR|FAILED)\b.*[Uu]nable to "
        r"(?:stat|open|create|mknode|remove|read|write|verify|rename)\b"
        r"(?! test directory path)|ERROR: verifying the data|\bFAILED in \w+"
        r"|verification error in file"
    )

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._options = Options()
        self._has_rates = self._on_one_node = False
        self._summaries = self._launches = 0
        self._variant = ""
        self._phases_run: set[str] = set()

    @on(r"-- started at ")
    def _began(self, _: Match) -> None:
        self.runs.begin()
        self.in_table = True

    @on(rf"mdtest-\S+ was launched with ({WHOLE}) total task(\(s\) on 1 node)?")
    def _launched(self, found: Match) -> None:
        self.runs.go_on()
        self.in_table = True
        self._launches += 1
        self._on_one_node = bool(found[2])
        self.hold_ranks(int(found[1]))

    @on(r"Command line used: (.*)")
    def _command(self, found: Match) -> None:
        self._options = Options(re.sub("[\"']", "", found[1]).split())

    @on(r"(\d+ tasks), \d+ ")
    def _tasks(self, found: Match) -> None:
        self._variant = found[1]

    @on(r"SUMMARY( time)?")
    def _summary(self, found: Match) -> None:
        self._has_rates = not found[1]  # the table of times has the same rows
        self._summaries += self._has_rates

    @on(rf"((?:File|Directory|Tree) [a-z]+) *:?((?:\s+{NUMBER}){{4,}})$")
    def _row(self, row: Match) -> None:
        if not self._has_rates:
            return
        kind, phase = row[1].lower().split()
        mean = row[2].split()[-2]
        if kind != "tree" and float(mean):
            self._phases_run.add(phase)
        better = "" if kind == "tree" else "higher"  # one rank's one operation, mostly noise
        self.measured.add(
            f"{kind}_{phase}",
            mean,
            "ops/s",
            better=better,
            variant=self._variant,
            void=self._void(phase),
        )

    def _void(self, phase: str) -> str:
        options = self._options
        if options.value("-a").upper() == "DUMMY":
            return "the DUMMY interface touches no file system; use -a POSIX"
        is_shifted = options.value("-N") not in ("", "0") and not self._on_one_node
        is_own = "creation" in self._phases_run and not is_shifted  # its row comes first
        is_posix = options.value("-a").upper() in ("", "POSIX")
        if phase in ("stat", "read") and options.words and is_own and is_posix:
            return (
                "each rank looked up what it had just made, in its cache; use -N on several nodes"
            )
        return ""

    @on(r"-- finished at ")
    def _finished(self, _: Match) -> None:
        self.runs.end()
        self.in_table = bool(self.runs.open)
        phases = [phase for flag, phase in _PHASES.items() if self._options.has(flag)]
        if self._options.has("-D") and "read" in phases:
            phases.remove("read")
        for phase in phases:
            if phase not in self._phases_run:
                self.reject(Kind.NOT_AS_ASKED, f"has no rate for the {phase} that was asked for")
        if not self._phases_run:
            self.reject(Kind.NO_ROWS, "printed no rate")
        self._phases_run, self._has_rates = set(), False

    def faults(self) -> Iterator[Fault]:
        if self._summaries < self._launches:
            yield Fault(Kind.NO_ROWS, "mdtest printed no table of rates")

    def series(self) -> list[Series]:
        """Zero stands for a phase that was not run, unless it is part of a failure."""
        found = super().series()
        return found if self.has_failed else [each for each in found if any(each.values)]
