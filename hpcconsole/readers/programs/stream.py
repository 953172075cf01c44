"""STREAM: McCalpin's in C, Fortran and MPI, and NVIDIA's for GPUs."""

import re
from collections import Counter
from collections.abc import Iterator

from hpcconsole.readers.base import Asked, Fault, Kind
from hpcconsole.readers.programs.common import NUMBER, WHOLE, Benchmark, Match, gpu_name, on

_KERNELS = ("copy", "scale", "add", "triad")
_LEAST_MIB = 128  # four times a small server's caches


def in_cache(mebibytes: float, option: str) -> str:
    """Why arrays of that size void the rates. Empty if they are large enough."""
    if mebibytes >= _LEAST_MIB:
        return ""
    return (
        f"arrays of {mebibytes:.3g} MiB may fit in the cache; "
        f"raise {option} to four times the caches, and {_LEAST_MIB} MiB at least"
    )


class Stream(Benchmark):
    program = "STREAM"
    proof = '"Solution Validates"'
    signature = re.compile(
        r"STREAM [Vv]ersion \$Revision|NVIDIA-STREAM \d|STREAM Benchmark implementation in CUDA"
        r"|This system uses \d+ bytes per|Function +(?:Best )?Rate \(?[MG]B/s"
    )
    keywords = (
        *("STREAM", "This system uses", "Function ", "Copy:", "Scale:", "Add:", "Triad:"),
        *("alidat", "emory required", "memory requirement", "Array size", "Number of Threads"),
        *("distributed across", "Device Selected", "Number of processors"),
    )
    complaints = re.compile(r"Failed Validation|(?i:validation failed|failed validation)")

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._kernels: tuple[str, ...] = _KERNELS
        self._rows: Counter[str] = Counter()
        self._on_gpu = self._has_mpi = False
        self._scale = 1
        self._banners = 0
        self._threads = asked.env.get("OMP_NUM_THREADS", "")
        if "OMP_NUM_THREADS" in asked.command:
            self._threads = ""

    @on(r"STREAM [Vv]ersion")
    def _began(self, _: Match) -> None:
        self.runs.begin()

    @on(r"STREAM Benchmark implementation in CUDA")
    def _began_on_gpu(self, _: Match) -> None:
        self.runs.go_on()
        self._on_gpu = True

    @on(r"NVIDIA-STREAM \d")
    def _nvidias_banner(self, _: Match) -> None:
        self._banners += 1

    @on(r"This system uses \d+ bytes per")
    def _heading(self, _: Match) -> None:
        self.runs.go_on()

    @on(r"Device Selected (\d+)")
    def _gpu(self, found: Match) -> None:
        self.device = gpu_name(found[1])

    @on(r"STREAM tests:((?: +(?:COPY|SCALE|ADD|TRIAD))+)")
    def _chosen(self, found: Match) -> None:
        self._kernels = tuple(found[1].lower().split())

    @on(rf"(?:Total (Aggregate )?memory required =|The total memory requirement is)\s*({NUMBER})")
    def _total_size(self, found: Match) -> None:
        # What counts is a node's share: of the MPI build's arrays, or of a copy for each rank.
        self._has_mpi |= bool(found[1])
        copies = 1 if found[1] else self.asked.ranks or 1
        nodes = (self.asked.nodes or 1) if self.asked.ranks else 1
        if why := in_cache(float(found[2]) / 3 * copies / nodes, "STREAM_ARRAY_SIZE"):
            self.measured.void = why

    @on(rf"Array size \(\w+\).*\(\s*({NUMBER}) MB\)")
    def _size_on_gpu(self, found: Match) -> None:
        if why := in_cache(float(found[1]), "the number of elements"):
            self.measured.void = why

    @on(rf"Data is distributed across ({WHOLE}) MPI ranks")
    def _ranks(self, found: Match) -> None:
        self._has_mpi = True
        self.hold_ranks(int(found[1]))

    @on(r"Number of processors *=")
    def _fortrans_ranks(self, _: Match) -> None:
        self._has_mpi = True

    @on(r"Number of Threads requested\D*(\d+)")
    def _threads_requested(self, found: Match) -> None:
        self._threads = self._threads or found[1]

    @on(rf"Number of Threads counted[^=]*= *({WHOLE})")
    def _threads_counted(self, found: Match) -> None:
        if re.fullmatch(WHOLE, self._threads) and int(found[1]) < int(self._threads):
            reason = f"ran {found[1]} of the {self._threads} threads asked for"
            self.reject(Kind.NOT_AS_ASKED, reason)

    @on(r"Function +(?:Best )?Rate \(?([MG])B/s")
    def _columns(self, found: Match) -> None:
        self.runs.go_on()
        self._scale = 1000 if found[1] == "G" else 1

    @on(rf"(Copy|Scale|Add|Triad):\s*({NUMBER})(?:\s+{NUMBER}){{3}}")
    def _row(self, row: Match) -> None:
        kernel = row[1].lower()
        self._rows[kernel] += 1
        self.measured.add(kernel, row[2], "MB/s", device=self.device, scale=self._scale)
        if self._on_gpu and kernel == self._kernels[-1]:  # NVIDIA's has no closing line
            self.runs.end()

    @on(r"Solution Validates")
    def _validated(self, _: Match) -> None:
        if not self._on_gpu:
            self.runs.end()

    def faults(self) -> Iterator[Fault]:
        for kernel in self._kernels:
            if self._rows[kernel] < max(self.runs.ended, self._banners):
                yield Fault(Kind.TRUNCATED, f"STREAM printed no rate for {kernel}")
        if not self._has_mpi:
            yield from self.missing_copies()
