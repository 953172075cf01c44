"""fio 2 and 3, as text or JSON. The jobs of a group run side by side, and are added up."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec

from hpcconsole.readers.base import Asked, Fault, Kind
from hpcconsole.readers.programs import document
from hpcconsole.readers.programs.common import NUMBER, WHOLE, Benchmark, Match, on, too_short
from hpcconsole.readers.programs.measured import Measured
from hpcconsole.readers.programs.options import Options, seconds_in

_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_THROUGH_CACHE = re.compile(r"p?v?sync2?|libaio|posixaio|io_uring|mmap|splice")
_FLUSHES = ("sync", "fsync", "fdatasync", "end_fsync", "fsync_on_close")


class _Direction(msgspec.Struct):
    iops: float = 0
    bw: float = 0
    """KiB/s"""
    runtime: float = 0
    """ms"""


class _Job(msgspec.Struct):
    jobname: str
    error: int
    groupid: int = 0
    hostname: str = ""
    options: dict[str, str] | None = msgspec.field(name="job options", default=None)
    """Old versions report none."""
    read: _Direction | None = None
    write: _Direction | None = None
    trim: _Direction | None = None
    mixed: _Direction | None = None

    def directions(self) -> dict[str, _Direction]:
        every = {"read": self.read, "write": self.write, "trim": self.trim, "mixed": self.mixed}
        return {name: each for name, each in every.items() if each and (each.iops or each.bw)}


class _Report(msgspec.Struct):
    jobs: list[_Job] = []
    client_stats: list[_Job] = []
    options: dict[str, str] = msgspec.field(name="global options", default_factory=dict)


@dataclass
class _Text:
    """A text report so far."""

    started: int = 0
    reported: int = 0
    jobs: list[_Job] = field(default_factory=list)
    group: int = 0
    totals_owed: set[tuple[int, str]] = field(default_factory=set)


class Fio(Benchmark):
    program = "fio"
    proof = "the totals of all its jobs"
    signature = re.compile(
        r'(?<!\S)(?:\S{1,99}: \(g=\d+\): rw=|fio-\d[\w.-]*\s*$)|(?:\{ ?)?"fio version" ?:'
    )
    keywords = ("fio-", "fio version", "fio: ", "verify", "): rw=", "(groupid=")
    complaints = re.compile(
        r"fio: (?:terminating on signal|pid=\d+, (?:err=|got signal)|io_u error|job startup hung)"
        r"|verify failed at|verify: bad |\): err= ?[1-9]"
    )
    longest_line = document.LONGEST

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._document = document.Document(self, '"fio version" ?:')
        self._options = Options.of("fio", asked)
        self._text = _Text()
        self._has_interims = self._options.has("--status-interval")
        """Each report then takes in the earlier ones, so only the last counts."""
        self._last_report: list[_Job] = []

    def parse(self, text: str) -> None:
        if not self._document.takes(text):
            super().parse(text)
        elif report := self._document.finished(_Report):
            jobs = [job for job in report.client_stats if job.jobname != "All clients"]
            for job in report.jobs + jobs:
                # A flag that the command line gave no value is left out of the report.
                given = self._command_line(job.jobname)
                if job.options is not None or report.options:
                    job.options = report.options | (given or {}) | (job.options or {})
                else:
                    job.options = given
            self._reported_on(report.jobs + jobs)

    @on(r".{1,200}: \(g=\d+\): rw=")
    def _heading(self, _: Match) -> None:
        self.runs.go_on()
        self.in_table = True

    @on(r"Starting \d+ (?:process|thread).*")
    def _began(self, found: Match) -> None:
        if self._text.started:
            self.reject(Kind.TRUNCATED, f"stopped before {self.proof}")
        self._text = _Text(started=sum(map(int, re.findall(WHOLE, found[0]))))

    @on(rf"(.{{1,200}}): \(groupid=({WHOLE}), jobs=({WHOLE})\): err= ?({WHOLE})")
    def _job(self, found: Match) -> None:
        self.runs.go_on()
        self.in_table = True
        self._text.reported += int(found[3])
        self._text.jobs.append(_Job(found[1], error=int(found[4]), groupid=int(found[2])))

    @on(
        rf"(?P<name>read|write|trim|mixed) ?: (?=.*(?i:iops)=\s*(?P<iops>{NUMBER})(?P<k>[kKM]?))"
        rf"(?=.*(?i:bw)=\s*(?P<bw>{NUMBER}) ?(?P<prefix>[kKMGT]?)(?P<unit>i?(?:B|bit))/s)"
        rf".*[/= ](?P<ms>{WHOLE})msec"
    )
    def _direction(self, row: Match) -> None:
        if not self._text.jobs:
            return
        job = self._text.jobs[-1]
        iops = round(float(row["iops"]) * 1000 ** _POWERS[row["k"].lower()], 3)
        # Version 2, which prints "bw=", means 1024 by K.
        base = 1000 if "BW=" in row.string and not row["unit"].startswith("i") else 1024
        rate = float(row["bw"]) * base ** _POWERS[row["prefix"].lower()] / 1024
        if row["unit"].endswith("bit"):
            rate /= 8
        setattr(job, row["name"], _Direction(iops, rate, int(row["ms"])))
        self._text.totals_owed.add((job.groupid, row["name"]))

    @on(rf"Run status group ({WHOLE})")
    def _group(self, found: Match) -> None:
        self._text.group = int(found[1])

    @on(r"(READ|WRITE|TRIM|MIXED): .*msec$")
    def _total(self, found: Match) -> None:
        text = self._text
        text.totals_owed.discard((text.group, found[1].lower()))
        if text.totals_owed or not text.jobs:
            return
        self.runs.end()
        self.in_table, self._text = False, _Text()
        if text.reported < text.started:
            self.reject(Kind.TRUNCATED, f"reported on {text.reported} of {text.started} jobs")
        for job in text.jobs:
            job.options = self._command_line(job.jobname)
        self._reported_on(text.jobs)

    def _reported_on(self, jobs: list[_Job]) -> None:
        for job in jobs:
            if job.error:
                self.report(f"job {job.jobname} ended with error {job.error}", host=job.hostname)
        if self._has_interims:
            self._last_report, self.measured = jobs, Measured()
        elif flaw := _flaw(jobs):
            self.reject(*flaw)
        self._add_up(jobs)

    def faults(self) -> Iterator[Fault]:
        if self._has_interims and (flaw := _flaw(self._last_report)):
            kind, reason = flaw
            yield Fault(kind, f"fio {reason}")

    def _command_line(self, job: str) -> dict[str, str] | None:
        """A job's options. None if a job file or a variable may hold others."""
        if not self._options.are_plain:
            return None
        shared: dict[str, str] = {}
        jobs: dict[str, dict[str, str]] = {}
        current, words = shared, self._options.words
        for word, following in zip(words, [*words[1:], "-"], strict=True):
            if not word.startswith("-"):
                continue
            name, equals, value = word.lstrip("-").partition("=")  # one dash will do
            if not equals and not following.startswith("-"):
                value = following
            if name != "name":
                current.pop(name, None)  # to keep them in the order in which they take effect
                current[name] = value
            elif value == "global":
                current = shared
            else:
                current = jobs[value] = dict(shared)
        return jobs.get(job)

    def _add_up(self, jobs: Iterable[_Job]) -> None:
        names: dict[tuple[str, int], str] = {}
        totals: dict[tuple[str, str], _Direction] = {}
        voids: dict[tuple[str, str], str] = {}
        for job in jobs:
            name = names.setdefault((job.hostname, job.groupid), f"{job.hostname} {job.jobname}")
            for direction, each in job.directions().items():
                total = totals.setdefault((name.strip(), direction), _Direction())
                total.iops += each.iops
                total.bw += each.bw
                if job.options is not None and (why := _void(job.options, direction)):
                    voids[name.strip(), direction] = why
        for (name, direction), total in totals.items():
            void = voids.get((name, direction), "")
            self.measured.add(f"{direction}_iops", total.iops, "IOPS", variant=name, void=void)
            rate = total.bw / 1024
            self.measured.add(f"{direction}_bandwidth", rate, "MiB/s", variant=name, void=void)


def _flaw(jobs: list[_Job]) -> tuple[Kind, str] | None:
    if not jobs:
        return Kind.NO_ROWS, "reported no job"
    for job in jobs:
        directions, options = job.directions().values(), job.options or {}
        if not directions:
            return Kind.NO_ROWS, f"did no I/O in job {job.jobname}"
        if options.get("time_based", "0") != "0":
            ran = max(each.runtime for each in directions) / 1000
            if reason := too_short(ran, seconds_in(options.get("runtime", ""))):
                return Kind.NOT_AS_ASKED, reason
    return None


def _void(options: dict[str, str], direction: str) -> str:
    engine = options.get("ioengine", "psync")
    if engine == "null":
        return "the null engine does no I/O; choose another ioengine"
    is_direct = False
    for name, value in options.items():  # the two are one setting, so the later holds
        if name == "direct":
            is_direct = value != "0"
        elif name == "buffered":
            is_direct = value == "0"
    if is_direct or direction == "trim" or not _THROUGH_CACHE.fullmatch(engine):
        return ""
    if direction == "write" and any(
        options.get(name, "0") not in ("0", "none") for name in _FLUSHES
    ):
        return ""
    return "the rates may be the page cache's; set direct=1"
