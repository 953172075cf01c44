"""nvbandwidth, as text or JSON. Every cell is kept, since its sums hide one slow link."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

import msgspec

from hpcconsole.readers.base import Asked, Fault, Kind
from hpcconsole.readers.programs import document
from hpcconsole.readers.programs.common import NUMBER, Benchmark, Match, gpu_name, on
from hpcconsole.readers.programs.options import Options

_CELL = re.compile(rf"{NUMBER}|N/A")
_TEST = r"(?:host|device|all_to|one_to|multinode)_\w+"


class _Test(msgspec.Struct):
    name: str
    status: str
    bandwidth_description: str = ""
    bandwidth_matrix: list[list[str | float]] = []
    error: Any = None


class _Results(msgspec.Struct):
    testcases: list[_Test] = []
    devices: list[str] = msgspec.field(name="GPU Device list", default_factory=list)
    error: Any = None


class _Report(msgspec.Struct):
    nvbandwidth: _Results


class Nvbandwidth(Benchmark):
    program = "nvbandwidth"
    proof = "a test's matrix and its SUM"
    signature = re.compile(
        rf'nvbandwidth Version: |Running {_TEST}\.\s*$|(?:\{{ ?)?"nvbandwidth" ?:'
    )
    keywords = (
        *("nvbandwidth", "Waived:", "Waiving ", " in expression ", "Invalid value when"),
        *("ERROR: Testcase", "Running host_", "Running device_", "Running all_to_"),
        *("Running one_to_", "Running multinode_"),
    )
    complaints = re.compile(
        r" in expression (?:.* on (?P<host>[\w.-]+), rank)?|Invalid value when checking"
        r"|ERROR: Testcase"
    )
    longest_line = document.LONGEST

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._document = document.Document(self, '"nvbandwidth" ?:')
        self._devices = 0
        self._test = self._title = ""
        self._rows: list[list[str]] = []
        self._done: set[str] = set()

    def parse(self, text: str) -> None:
        if not self._document.takes(text):
            super().parse(text)
        elif report := self._document.finished(_Report):
            self._results(report.nvbandwidth)

    @on(r"nvbandwidth Version: ")
    def _began(self, _: Match) -> None:
        self.runs.go_on()
        self.in_table = True
        self._devices = 0

    @on(r"Device \d+: |Process +\d+ \(.*\): device ")
    def _device(self, _: Match) -> None:
        self._devices += 1

    @on(rf"Running ({_TEST})\.$")
    def _running(self, found: Match) -> None:
        if self._test:
            self.reject(Kind.TRUNCATED, f"printed no matrix for {self._test}")
        self.runs.go_on()
        self.in_table = True
        self._test, self._title, self._rows = found[1], "", []

    @on(r"Waived:|Waiving ")
    def _waived(self, _: Match) -> None:
        self.note("it waived tests that this machine cannot run")

    @on(r"(?:Error|ERROR): .*")
    def _error(self, found: Match) -> None:
        if self._test:
            self.report(f"{self._test}: {found[0]}")

    @on(r".*(?:\((?:GB/s|ns)\)| CE BW)$")
    def _heading(self, found: Match) -> None:
        self._title, self._rows = found[0], []

    @on(r"\d[\w>-]*((?:\s+(?:\d+\.\d+|N/A|-?nan|inf))+)$")
    def _row(self, row: Match) -> None:
        if self._title and len(self._rows) < 4096:
            self._rows.append(row[1].split())

    @on(rf"SUM (\w+) {NUMBER}")
    def _sum(self, found: Match) -> None:
        self._matrix(found[1], self._title, self._rows)
        self._title, self._rows = "", []
        if not re.search(r"_(?:read|write)[12]$", found[1]):  # the total is still to come
            self._done.add(self._test)
            self._test = ""
            self.runs.end()
            self.in_table = False

    def _results(self, results: _Results) -> None:
        self._devices = len(results.devices)
        if results.error:
            self.report(str(results.error))
        for test in results.testcases:
            if test.status == "Waived":
                self.note("it waived tests that this machine cannot run")
            elif test.status != "Passed" or test.error:
                self.report(f"{test.name}: {test.error or test.status}")
            else:
                rows = [list(map(str, row)) for row in test.bandwidth_matrix]
                if rows and len(rows) == 3 * len(rows[0]) and "<->" in test.bandwidth_description:
                    rows = rows[-len(rows[0]) :]  # each direction, and then their total
                self._matrix(test.name, test.bandwidth_description, rows)
                self._done.add(test.name)

    def _matrix(self, name: str, title: str, rows: Sequence[Sequence[str]]) -> None:
        """Between GPUs, each one's series has a value for each of its peers."""
        width = max(map(len, rows), default=0)
        is_square = "GPU(row)" in title
        is_ragged = any(len(row) < width or not all(map(_CELL.fullmatch, row)) for row in rows)
        if not rows or is_ragged or (is_square and len(rows) < max(width, self._devices)):
            self.reject(Kind.TRUNCATED, f"printed no whole matrix for {name}")
            return
        if not name.startswith(("multinode", "device_local")):
            self.hold_gpus(width)
        unit, better = ("ns", "lower") if "(ns)" in title else ("GB/s", "higher")
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if cell == "N/A" or (is_square and row == column):
                    continue
                device = gpu_name(row if is_square or width == 1 else column)
                self.measured.add(name, cell, unit, better=better, device=device)
                if not float(cell):
                    self.report(f"{name} measured 0", device=device)

    def faults(self) -> Iterator[Fault]:
        words = list(Options.of("nvbandwidth", self.asked).words)
        for place, word in enumerate(words):
            if word in ("-t", "--testcase"):
                for name in takewhile(lambda each: each[:1] != "-", words[place + 1 :]):
                    if re.fullmatch(_TEST, name) and name not in self._done:
                        yield Fault(Kind.NOT_AS_ASKED, f"nvbandwidth did not run {name}")
        if not self.series():
            yield Fault(Kind.NO_ROWS, "nvbandwidth measured nothing")
