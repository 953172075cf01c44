"""What the benchmarks' readers share: rules for lines, complaints, and runs that must end."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, TypeVar

from hpcconsole.base.text import count, one_line
from hpcconsole.readers.base import Asked, Fault, Kind, Line, Reader
from hpcconsole.readers.metrics import Series
from hpcconsole.readers.programs.measured import Measured

Match = re.Match[str]
NUMBER = r"[-+]?(?:\d+(?:\.\d*)?(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?))"
WHOLE = r"\d{1,18}"
_LONGEST = 2_000
_MOST_NOTES = 5
_ENDED_BY_FORCE = re.compile(
    r"srun: error: \S+ tasks? [\d,-]+: |\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT"
    r"|BAD TERMINATION OF ONE|exited on signal \d|MPI_ABORT was invoked|Segmentation fault"
    r"|exited with non-zero status|PBS: job killed|Node failure on \S|Detected \d+ oom.kill event"
    r"|rank \d+ (?:died from signal|exited with code) [1-9]|\(core dumped\)"
)
_FORCE_KEYWORDS = (
    *("srun: error: ", " CANCELLED AT", "BAD TERMINATION OF ONE", "exited on signal"),
    *("MPI_ABORT was invoked", "Segmentation fault", "exited with non-zero", "PBS: job killed"),
    *("Node failure on", "kill event", "died from signal", "exited with code", "(core dumped)"),
)
_Rule = TypeVar("_Rule", bound=Callable[[Any, Match], None])


def on(pattern: str) -> Callable[[_Rule], _Rule]:
    """Has the method called for each line that starts so. The first rule that matches wins."""

    def marked(method: _Rule) -> _Rule:
        vars(method)["pattern"] = re.compile(pattern)
        return method

    return marked


class Runs:
    """Counts beginnings against ends, which holds for runs in a row and for interleaved ones."""

    def __init__(self) -> None:
        self.open = 0
        self.ended = 0

    def begin(self) -> None:
        self.open += 1

    def go_on(self) -> None:
        """For a line from inside a run, whose first line may be missing."""
        self.open = max(self.open, 1)

    def end(self) -> None:
        self.open = max(self.open - 1, 0)
        self.ended += 1


class Benchmark(Reader):
    """A pass needs no complaint, an end to every run that began, and nothing from `faults`."""

    program: str
    proof: ClassVar[str]
    """What ends a whole run, to follow "stopped before"."""
    complaints: ClassVar[re.Pattern[str]]
    """Finds the lines that report a failure. A group `host`, `gpu` or `device` says whose it is."""
    reports_on_stderr: ClassVar[bool] = False
    """Otherwise only complaints are looked for there."""
    _rules: ClassVar[list[Any]]

    def __init_subclass__(cls) -> None:
        methods = filter(callable, vars(cls).values())
        cls._rules = [method for method in methods if hasattr(method, "pattern")]
        cls.keywords = (*cls.keywords, *_FORCE_KEYWORDS)

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self.runs = Runs()
        self.measured = Measured()
        self.device = ""
        """The one in use, to which a complaint belongs unless it names another."""
        self._reported: Fault | None = None
        self._flaw: Fault | None = None
        self._ended_by = ""
        self._notes: dict[str, None] = {}

    def read(self, line: Line) -> None:
        raw = line.raw[:_LONGEST]
        if raw.startswith(("+ ", "++ ")):
            return  # a shell's trace, which may quote a complaint that the script looks for
        if found := self.complaints.search(raw):
            self._complain(found, line.text)
        elif not self._ended_by and _ENDED_BY_FORCE.search(raw):
            self._ended_by = one_line(raw, 200)
        if line.stream == "stdout" or self.reports_on_stderr:
            self.measured.source = line.source
            self.parse(line.text.strip())

    def parse(self, text: str) -> None:
        for rule in self._rules:
            if found := rule.pattern.match(text[:_LONGEST]):
                rule(self, found)
                return

    def report(self, reason: str, *, host: str = "", device: str = "") -> None:
        """Records a failure in the program's own words. Later ones add only their culprits."""
        if not reason.lower().startswith(self.program.lower()):
            reason = f"{self.program}: {reason}"
        fault = self._reported or Fault(Kind.VALIDATION_FAILED, reason)
        self._reported = fault._replace(
            hosts=_with(fault.hosts, host), devices=_with(fault.devices, device)
        )

    @property
    def has_failed(self) -> bool:
        return self._reported is not None

    def reject(self, kind: Kind, reason: str) -> None:
        """Records a flaw that the program did not report. The first one stands."""
        self._flaw = self._flaw or Fault(kind, f"{self.program} {reason}")

    def note(self, text: str) -> None:
        """Records a remark on a valid run. Figures that mean nothing are `void` instead."""
        if len(self._notes) < _MOST_NOTES:
            self._notes[text] = None

    def hold_ranks(self, ranks: int) -> None:
        if self.asked.ranks and ranks != self.asked.ranks:
            ran = count(ranks, "rank")
            self.reject(Kind.NOT_AS_ASKED, f"ran on {ran}, not the {self.asked.ranks} launched")

    def missing_copies(self) -> Iterator[Fault]:
        """For a program without MPI, of which each rank is a run of its own."""
        if self.asked.ranks and self.runs.ended < self.asked.ranks:
            ranks = f"{self.runs.ended} of the {self.asked.ranks} ranks launched"
            yield Fault(Kind.NOT_AS_ASKED, f"{self.program} gave results for {ranks}")

    def hold_seconds(self, ran: float, asked: float | None) -> None:
        if reason := too_short(ran, asked):
            self.reject(Kind.NOT_AS_ASKED, reason)

    def hold_gpus(self, gpus: int) -> None:
        if self.asked.gpus and gpus < self.asked.gpus:
            ran = count(gpus, "GPU")
            self.reject(Kind.NOT_AS_ASKED, f"tested {ran} of the {self.asked.gpus} asked for")

    def faults(self) -> Iterable[Fault]:
        """What shows only in the whole output, of runs that all ended. It changes nothing."""
        return ()

    def series(self) -> list[Series]:
        return self.measured.series()

    def assumption(self) -> str:
        return "; ".join(self._notes)

    def fault(self, exit_code: int | None) -> Fault | None:
        if self._reported:
            return self._reported
        if exit_code:
            return None  # the code and the last line say more than that the output is not whole
        return self._unfinished() or self._flaw or self._unsound() or self._failed_later()

    def _unfinished(self) -> Fault | None:
        why = f": {self._ended_by}" if self._ended_by else ""
        if self.runs.open:
            return Fault(Kind.TRUNCATED, f"{self.program} stopped before {self.proof}{why}")
        if not self.runs.ended:
            reason = f"there is no output of {self.program}{why}"
            return Fault(Kind.NO_TABLE, reason, silent=not why)
        return None

    def _unsound(self) -> Fault | None:
        for fault in self.faults():
            return fault
        for series in self.series():
            for value in series.values:
                if not math.isfinite(value) or value < 0:
                    reason = f"{self.program} gave {value:g} for {series.label}"
                    return Fault(Kind.NON_FINITE, reason, metric=series.metric)
            # On a curve of small messages, a true rate can be rounded to 0.
            if series.better == "higher" and not series.sizes and not any(series.values):
                reason = f"{self.program} measured nothing: {series.label} is 0"
                return Fault(Kind.NO_ROWS, reason, metric=series.metric)
        return None

    def _failed_later(self) -> Fault | None:
        if self._ended_by:
            reason = f"{self.program} printed its results, but the job failed: {self._ended_by}"
            return Fault(Kind.FAILED_AFTER_TABLE, reason)
        return None

    def _complain(self, found: Match, text: str) -> None:
        named = found.groupdict()
        device = gpu_name(named["gpu"]) if named.get("gpu") else named.get("device") or self.device
        self.report(one_line(text, 200).strip("<>* "), host=named.get("host") or "", device=device)


def too_short(ran: float, asked: float | None) -> str:
    if asked and ran < 0.95 * asked:
        return f"ran for {ran:g} s of the {asked:g} s asked for"
    return ""


def gpu_name(index: int | str) -> str:
    return f"gpu{index}"


def _with(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    if not name or name in names or len(names) >= 64:
        return names
    return (*names, name)
