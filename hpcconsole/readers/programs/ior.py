"""IOR 2.10 to 4, alone or inside IO500."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from hpcconsole.readers.base import Asked, Fault, Kind
from hpcconsole.readers.metrics import MOST_VALUES, Series, step_of
from hpcconsole.readers.programs.common import NUMBER, WHOLE, Benchmark, Match, on
from hpcconsole.readers.programs.options import Options

_FLAGS = re.compile(r"-[BcCeEFgkKmnpPqrRSuvVwWxyYzZ]+")  # those that can be run together
_BEYOND_CACHE = 1 << 20  # MiB on each node
_THROUGH_CACHE = ("POSIX", "MPIIO", "HDF5", "NCMPI", "MMAP")
_MIB = {"bytes": 2**-20, "KiB": 2**-10, "MiB": 1, "GiB": 2**10, "TiB": 2**20}


@dataclass
class _Test:
    """A script given with -f can hold several."""

    operations: set[str]
    api: str
    repetitions: int = 1
    tasks: int = 1
    tasks_per_node: int = 1
    mebibytes: float = 0
    rows: dict[str, int] = field(default_factory=dict)
    best: dict[str, str] = field(default_factory=dict)
    summarised: set[str] = field(default_factory=set)
    moved: float = 0
    """MiB in the last repetition, which a deadline makes less than the file's size."""
    is_reordered: bool = False
    voids: dict[str, str] = field(default_factory=dict)
    """By operation."""


class Ior(Benchmark):
    program = "IOR"
    proof = 'its summary and "Finished"'
    signature = re.compile(r"IOR-\d\S*: MPI Coordinated Test")
    keywords = (
        *("MPI Coordinated Test", "ior ERROR", ") failed", "ncorrect data", "FAILED compar"),
        *("EOF prematurely", "More tasks requested"),
    )
    complaints = re.compile(
        r"ior ERROR|(?:ERROR|WARNING): .*\b(?:fsync|write|read|close|open(?:64)?)\(.*\) failed"
        r"|[Ii]ncorrect data|FAILED comparison|returned EOF prematurely|More tasks requested"
    )

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._tests: list[_Test] = []
        self._first_of_run = 0
        self._options = Options()
        self._flags = ""
        self._in_io500 = False
        self._written: set[str] = set()
        self._columns: list[str] = []

    @on(r"IOR-\d\S*: MPI Coordinated Test")
    def _began(self, _: Match) -> None:
        self.runs.begin()
        self.in_table = True
        self._first_of_run = len(self._tests)
        self._columns = []

    @on(r"Command line(?: used)? *: *(.*)")
    def _command(self, found: Match) -> None:
        self._options = Options(found[1].replace('"', "").replace("'", "").split())
        self._flags = "".join(filter(_FLAGS.fullmatch, self._options.words))
        # IO500 calls IOR as a function, under this name, and that prints no summary.
        self._in_io500 = found[1].startswith("./ior ") and "stoneWallingStatusFile" in found[1]

    @on(r"api\s*[:=] *(\w*)")
    def _test_began(self, found: Match) -> None:
        operations = {name for name in ("write", "read") if name[0] in self._flags}
        is_told_elsewhere = self._options.has("-f", "-O") or re.search("[WR]", self._flags)
        if self._options.words and not operations and not is_told_elsewhere:
            operations = {"write", "read"}
        if len(self._tests) < MOST_VALUES:
            self._tests.append(_Test(operations, found[1].upper()))

    @on(rf"(tasks|clients|clients per node|repetitions)\s*[:=] *({WHOLE})(?: \(({WHOLE}) per)?")
    def _setting(self, found: Match) -> None:
        if not self._tests:
            return
        test, number = self._tests[-1], int(found[2])
        if found[1] == "repetitions":
            test.repetitions = number
        elif found[1] == "clients per node":
            test.tasks_per_node = number
        else:
            test.tasks, test.tasks_per_node = number, int(found[3] or 1)
            if not self._options.has("-N", "-f"):
                self.hold_ranks(number)

    @on(r"ordering inter file\s*[:=] *(?:constant|random) task offset")
    def _reordered(self, _: Match) -> None:
        if self._tests:
            self._tests[-1].is_reordered = True

    @on(rf"aggregate filesize\s*[:=] *({NUMBER}) (bytes|[KMGT]iB)")
    def _size(self, found: Match) -> None:
        if self._tests:
            self._tests[-1].mebibytes = float(found[1]) * _MIB[found[2]]

    @on(r"access +bw\(MiB/s\).*|Operation +Max ?\(MiB\).*")
    def _heading(self, found: Match) -> None:
        self._columns = found[0].replace(" (", "(").split()

    @on(rf"(write|read) +({NUMBER}) .*")
    def _row(self, row: Match) -> None:
        if not (self._tests and self._columns):
            return
        cells = dict(zip(self._columns, row[0].split(), strict=False))
        if "Operation" in cells:
            self._summary_row(row[1], row[2], cells.get("Test#", ""))
        elif len(cells) == len(self._columns):
            if re.fullmatch(NUMBER, seconds := cells.get("total(s)", "")):
                self._tests[-1].moved = float(row[2]) * float(seconds)
            self._iteration(self._tests[-1], row[1], row[2])

    def _iteration(self, test: _Test, operation: str, rate: str) -> None:
        test.rows[operation] = test.rows.get(operation, 0) + 1
        if not 0 < float(rate) < float("inf"):
            self.reject(Kind.NON_FINITE, f"gave {rate} MiB/s for a {operation}")
        test.best[operation] = max(test.best.get(operation, rate), rate, key=float)
        if self._in_io500 and self.runs.open and not self._missing(test):
            self._ended()

    def _summary_row(self, operation: str, best: str, number: str) -> None:
        tests = self._tests[self._first_of_run :] or self._tests
        is_known = re.fullmatch(WHOLE, number) and int(number) < len(tests)
        test = tests[int(number) if is_known else -1]
        test.best[operation] = best
        test.summarised.add(operation)

    @on(r"WARNING: Expected aggregate file size")
    def _other_size(self, _: Match) -> None:
        if not (self._options.has("-D") or self._in_io500 or self._mentions("stonewall")):
            self.note("the file's size is not the one that IOR expected")

    @on(r"(?:Finished|Run finished) *:")
    def _finished(self, _: Match) -> None:
        tests = self._tests[self._first_of_run :]
        if not tests or any(test.summarised != test.best.keys() for test in tests):
            self.reject(Kind.TRUNCATED, "printed no summary")
        self._ended()

    def _ended(self) -> None:
        self.runs.end()
        self.in_table = False
        for test in self._tests[self._first_of_run :]:
            if test.api == "DUMMY" or self._options.has("--dryRun"):
                why = "it did no I/O; run it without -a DUMMY and --dryRun"
                test.voids = dict.fromkeys(test.best, why)
            elif self._options.words and not self._options.has("-f"):
                self._void_cached(test)

    def _void_cached(self, test: _Test) -> None:
        file = self._options.value("-o")
        if "write" in test.best and len(self._written) < MOST_VALUES:
            self._written.add(file)
        is_direct = "B" in self._flags or self._is_set(r"posix\.odirect|useO_DIRECT")
        if test.api not in _THROUGH_CACHE or (is_direct and test.api == "POSIX"):
            return
        nodes = max(1, -(-test.tasks // max(1, test.tasks_per_node)))
        has_deadline = self._options.value("-D") or self._mentions("stonewall")
        if (test.moved if has_deadline else test.mebibytes) >= _BEYOND_CACHE * nodes:
            return
        offset = 0
        if test.is_reordered or re.search("[CZ]", self._flags):
            offset = self._options.number("-Q") or 1  # in nodes
        if file in self._written and offset % nodes == 0:
            test.voids["read"] = (
                "each node read what it had just written, so the read rate may be the page "
                "cache's; use --posix.odirect, or -C on several nodes"
            )
        if not (re.search("[eY]", self._flags) or self._is_set("fsync|fsyncPerWrite")):
            test.voids["write"] = "the write rate may be the page cache's; flush it with -e"

    def _is_set(self, names: str) -> bool:
        """As a long option, or as a directive of -O."""
        return self._mentions(rf"(?:[ ,]|--|-O=?)(?:{names})(?:=[1-9]\d*)?(?:[ ,]|$)")

    def _mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, " ".join(self._options.words), re.IGNORECASE))

    def _missing(self, test: _Test) -> str:
        """The first operation that it lacks rows of."""
        for operation in sorted(test.operations | test.best.keys()):
            rows = test.rows.get(operation, 0)
            # Version 2 prints only the summary, and -T ends the repetitions early.
            is_excused = operation in test.summarised and (not test.rows or self._options.has("-T"))
            if rows < test.repetitions and not is_excused:
                return operation
        return ""

    def faults(self) -> Iterator[Fault]:
        for test in self._tests:
            if operation := self._missing(test):
                rows = f"{test.rows.get(operation, 0)} of {test.repetitions}"
                yield Fault(Kind.TRUNCATED, f"IOR printed {rows} {operation} results")
            if not test.best:
                yield Fault(Kind.NO_ROWS, "IOR printed no rate")

    def series(self) -> list[Series]:
        return [
            Series.of(
                operation,
                [float(rate)],
                unit="MiB/s",
                better="higher",
                series=f"test {number}" if len(self._tests) > 1 else "",
                step=step_of(rate),
                void=test.voids.get(operation, ""),
            )
            for number, test in enumerate(self._tests)
            for operation, rate in test.best.items()
        ]
