"""gpu-burn, which calls a GPU OK even if it never computed."""

import re
from collections import deque
from dataclasses import dataclass, field
from statistics import median_low

from hpcconsole.readers.base import Asked, Kind, Line
from hpcconsole.readers.programs.common import NUMBER, WHOLE, Benchmark, Match, gpu_name, on
from hpcconsole.readers.programs.options import Options, seconds_in

_WORK = re.compile(rf"(-?{WHOLE}K?)(?: \(({NUMBER}) Gflop/s\))?")
_LISTED = re.compile(r"GPU (\d{1,4}): .{1,99}\(UUID: GPU-")
_NEAR_THE_END = 80  # per cent


@dataclass
class _Gpu:
    work: str = "0"
    rates: deque[float] = field(default_factory=lambda: deque(maxlen=1000))
    reported_at: float = 0
    """In per cent of the run, as is the longest wait for a report."""
    longest_wait: float = 0
    hottest: int = 0


class GpuBurn(Benchmark):
    program = "gpu-burn"
    proof = "its verdict on each GPU"
    signature = re.compile(
        r"(?<![\d.])\d+\.\d% +proc'd: |Tested \d+ GPUs:|Burning for \d+ seconds"
        r"|Couldn't init a GPU test"
    )
    keywords = (
        *("proc'd: ", " GPUs:", "Burning for ", "Couldn't init ", "Failure during compute"),
        *("No clients are alive", "No CUDA ", "FAULTY", "(UUID: GPU-"),
    )
    complaints = re.compile(
        r"GPU (?P<gpu>\d+): FAULTY|Couldn't init (?:a GPU test|CUDA)|Failure during compute"
        r"|No clients are alive|No CUDA (?:devices|capable)"
    )

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._options = Options.of(r"gpu[_-]burn", asked)
        self._only = self._options.number("-i")
        self._gpus: dict[int, _Gpu] = {}
        self._progress = 0.0
        self._verdicts_owed: set[int] = set()
        self._listed: set[str] = set()

    def _name(self, index: int) -> str:
        """With -i, it calls the one GPU 0."""
        return gpu_name(index if self._only is None else self._only)

    def read(self, line: Line) -> None:
        # In the raw line, since "GPU 0: " is taken for a launcher's prefix.
        if listed := _LISTED.search(line.raw):
            self._listed.add(listed[1])
        super().read(line)

    @on(rf"Burning for ({WHOLE}) seconds")
    def _began(self, found: Match) -> None:
        self.runs.go_on()
        words = self._options.words
        if words and (len(words) == 1 or words[-2] not in ("-m", "-i", "-stts")):
            self.hold_seconds(int(found[1]), seconds_in(words[-1]))

    @on(r"(\d+\.\d)% +proc'd: (.*?) +errors: (.*?) +temps: (.*)")
    def _report(self, row: Match) -> None:
        self.runs.go_on()
        self._progress = float(row[1])
        for index, text in enumerate(row[2].split(" - ")):
            if work := _WORK.match(text.strip()):
                self._worked(self._gpus.setdefault(index, _Gpu()), work)
        for index, text in enumerate(row[3].split(" - ")):
            if "DIED" in text:
                self.report("a GPU's process died", device=self._name(index))
            elif text.strip() != "0":
                self.report("wrong results", device=self._name(index))
        for index, text in enumerate(row[4].split(" - ")):
            if index in self._gpus and (degrees := re.match(r" *(\d{1,3}) C", text)):
                self._gpus[index].hottest = max(self._gpus[index].hottest, int(degrees[1]))

    def _worked(self, gpu: _Gpu, work: Match) -> None:
        if work[1] == gpu.work or work[1].startswith("-"):
            return
        gpu.work = work[1]
        gpu.longest_wait = max(gpu.longest_wait, self._progress - gpu.reported_at)
        gpu.reported_at = self._progress
        if work[2]:
            gpu.rates.append(float(work[2]))

    @on(r"Tested (\d{1,4}) GPUs:")
    def _tested(self, found: Match) -> None:
        self.runs.go_on()
        self.in_table = True
        self._verdicts_owed = set(range(int(found[1])))
        if self._only is None:
            self.hold_gpus(int(found[1]))
            self._hold_to_list(int(found[1]))
        self._listed = set()
        if self._gpus and self._progress < _NEAR_THE_END:
            self.reject(Kind.TRUNCATED, f"stopped at {self._progress:g}% of its time")
        for index in sorted(self._verdicts_owed | self._gpus.keys()):
            self._judge(self._gpus.get(index, _Gpu()), self._name(index))
        if len(self._gpus) > int(found[1]):
            self.reject(Kind.NOT_AS_ASKED, f"judged {found[1]} of its {len(self._gpus)} GPUs")
        self._gpus = {}

    def _hold_to_list(self, tested: int) -> None:
        """The list is nvidia-smi's, so it also has the GPUs that were left out on purpose."""
        asked, variable = self.asked, "CUDA_VISIBLE_DEVICES"
        is_chosen = asked.gpus or variable in asked.env or variable in asked.command
        if is_chosen or tested >= len(self._listed):
            return
        reason = f"tested {tested} of the {len(self._listed)} GPUs that it lists"
        if tested == 1 and not self._options.are_plain:  # it may have had -i
            self.note(f"it {reason}")
        else:
            self.reject(Kind.NOT_AS_ASKED, reason)

    def _judge(self, gpu: _Gpu, name: str) -> None:
        if gpu.work == "0":
            self.report("a GPU did no work", device=name)
        elif self._progress - gpu.reported_at > max(30, 3 * gpu.longest_wait):
            self.report(f"a GPU stopped working at {gpu.reported_at:g}% of the time", device=name)
        # The first rate has the start-up in it.
        if rates := list(gpu.rates)[1:] or list(gpu.rates):
            void = "it was too short for a steady rate; burn longer" if len(gpu.rates) == 1 else ""
            self.measured.add(
                "gflops", f"{median_low(rates):.0f}", "GFLOP/s", device=name, void=void
            )
        if gpu.hottest:
            self.measured.add("temperature", gpu.hottest, "C", better="", device=name)

    @on(r"GPU (\d{1,4}): OK$")
    def _ok(self, found: Match) -> None:
        if int(found[1]) in self._verdicts_owed:
            self._verdicts_owed.remove(int(found[1]))
            if not self._verdicts_owed:
                self.runs.end()
                self.in_table = False
