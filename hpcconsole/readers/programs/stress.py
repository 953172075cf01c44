"""stress-ng, memtester and stressapptest, which give a verdict and no figure to compare."""

import re
from collections.abc import Iterator

from hpcconsole.readers.base import Asked, Fault, Kind
from hpcconsole.readers.programs.common import NUMBER, WHOLE, Benchmark, Match, on
from hpcconsole.readers.programs.options import Options, seconds_in

_NG = r"stress-ng: (?:[\d:.]+ )?\w+: +(?:\[\d+\] +)?"
_MEMTESTER_TEST = re.compile(r"(?P<name>[A-Z\d][\w -]{19}):")


class Stress(Benchmark):
    program = "the stress test"
    proof = "its verdict"
    signature = re.compile(
        r"stress-ng: (?:[\d:.]+ )?(?:info|metrc|fail|error|warn|debug): |memtester version \d"
        r"|Log: Commandline - |Stats: (?:SAT revision|Starting SAT)"
    )
    keywords = (
        *("stress-ng: ", "memtester version", " bytes)", "unlocked memory", "Loop ", "FAILURE"),
        *("Log: Command", "Log: User exit", "Stats: ", "Status: PASS", "Status: FAIL"),
        *("Hardware Error: ", "Report Error: ", "Process Error: "),
    )
    complaints = re.compile(
        r"stress-ng: (?:[\d:.]+ )?(?:fail|error): |unsuccessful run completed|\] +failed: [1-9]"
        r"|FAILURE: (?:0x|possible bad)|Status: FAIL|(?:Hardware|Report|Process) Error: "
        r"|Log: User exiting early|Stats: Found [1-9]\d* hardware incidents"
    )
    reports_on_stderr = True
    longest_line = 200_000  # memtester draws its progress with backspaces

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._options = Options.of("stress-ng", asked)
        self._seconds = self._options.seconds("-t", "--timeout")
        self._sat_runs = self._sat_totals = 0
        self._wanted_bytes = self._loops_left = self._memory_tests = 0

    def benchmark(self) -> str:
        return "" if self.program == Stress.program else self.program

    def parse(self, text: str) -> None:
        if self.in_table and (test := _MEMTESTER_TEST.match(text)):
            self._memory_tests += 1
            if not text.endswith("ok"):
                self.reject(Kind.UNPROVEN, f'has no "ok" for {test["name"].strip()}')
        else:
            super().parse(text)

    @on(rf"{_NG}setting to a (.+?)(?: \(.*\))? run per stressor")
    def _ng_duration(self, found: Match) -> None:
        self._seconds = seconds_in(found[1])

    @on(rf"{_NG}defaulting to a ")
    def _ng_endless(self, _: Match) -> None:
        self.note("stress-ng had no --timeout, so nothing shows that it was not interrupted")

    @on(rf"{_NG}dispatching hogs")
    def _ng_began(self, _: Match) -> None:
        self.program = "stress-ng"
        self.runs.begin()
        if self._options.are_plain and not self._options.has("--verify", "--job"):
            self.note("without --verify, stress-ng does not check most of its results")

    @on(rf"{_NG}passed: 0\b")
    def _ng_none_passed(self, _: Match) -> None:
        self.reject(Kind.NO_ROWS, "ran no stressor")

    @on(rf"{_NG}([a-z][\w-]*) +0 +({NUMBER})(?: +{NUMBER}){{4}}")
    def _ng_no_operations(self, row: Match) -> None:
        if float(row[2]):  # one that was skipped took no time
            self.reject(
                Kind.UNPROVEN, f"finished no operation in {row[1]}: it hung, or needs longer"
            )

    @on(rf"{_NG}(?:skipped: [1-9]\d*: (.*)|(.*)(?:will be skipped|skipping stressor))")
    def _ng_skipped(self, found: Match) -> None:
        names = re.findall(r"[a-z][\w-]*", found[1] or found[2] or "")
        if skipped := [name for name in names if self._options.has(f"--{name}")]:
            self.reject(Kind.NOT_AS_ASKED, f"skipped the stressor {skipped[0]}")
        self.note("stress-ng skipped some stressors")

    @on(rf"{_NG}successful run completed in ([^(]+)")
    def _ng_ended(self, found: Match) -> None:
        self.runs.end()
        if not re.search(r"-ops\b", self.asked.command):  # a count of operations ends it early
            self.hold_seconds(seconds_in(found[1].strip()) or 0, self._seconds)

    @on(r"memtester version \d")
    def _memtester_began(self, _: Match) -> None:
        self.program = "memtester"
        self.runs.begin()

    @on(rf"want +\d+MB \(({WHOLE}) bytes\)")
    def _wanted(self, found: Match) -> None:
        self._wanted_bytes = int(found[1])

    @on(rf"got +\d+MB \(({WHOLE}) bytes\)(.*)")
    def _got(self, found: Match) -> None:
        if "reducing" not in found[2] and int(found[1]) < 0.99 * self._wanted_bytes:
            sizes = f"{int(found[1]) >> 20} of the {self._wanted_bytes >> 20} MiB"
            self.reject(Kind.NOT_AS_ASKED, f"covered only {sizes} asked for: see ulimit -l")

    @on(r".*Continuing with unlocked memory")
    def _unlocked(self, _: Match) -> None:
        self.note("memtester could not lock its memory, so pages may have moved under it")

    @on(rf"Loop ({WHOLE})(?:/({WHOLE}))?:")
    def _loop(self, found: Match) -> None:
        if self.program == "memtester" and self.runs.open:
            self.in_table = True
            self._loops_left = int(found[2] or found[1]) - int(found[1])

    @on(r"Done\.$")
    def _memtester_ended(self, _: Match) -> None:
        if not self.in_table:
            return
        self.runs.end()
        self.in_table = bool(self.runs.open)
        if self._loops_left or not self._memory_tests:
            self.reject(Kind.TRUNCATED, "did not run all its loops")

    @on(r"Log: Commandline - |Stats: SAT revision")
    def _sat_heading(self, _: Match) -> None:
        self.program = "stressapptest"
        self.runs.go_on()

    @on(rf"Stats: Starting SAT, \d+M, ({WHOLE}) seconds")
    def _sat_began(self, found: Match) -> None:
        self.runs.go_on()
        self._sat_runs += 1
        self._seconds = int(found[1])

    @on(rf"Stats: Completed: ({NUMBER})M in ({NUMBER})s")
    def _sat_completed(self, found: Match) -> None:
        self._sat_totals += 1
        self.hold_seconds(float(found[2]), self._seconds)
        if not float(found[1]):
            self.reject(Kind.NO_ROWS, "moved no data")

    @on(r"Status: PASS")
    def _sat_passed(self, _: Match) -> None:
        if self._sat_runs:
            self.runs.end()

    def faults(self) -> Iterator[Fault]:
        if self._sat_runs > min(self._sat_totals, self.runs.ended):
            yield Fault(Kind.TRUNCATED, "stressapptest stopped before its totals and verdict")
        yield from self.missing_copies()
