"""The `osu` key: which options and how many ranks each benchmark takes."""

import re
import shlex
from enum import Enum, auto
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hpcconsole.base.errors import did_you_mean
from hpcconsole.base.units import divided_up
from hpcconsole.catalog import osu_sizes
from hpcconsole.catalog.fields import Bytes, Count, Flag, Line, Model, Whole, Words, lowered, schema
from hpcconsole.catalog.osu_sizes import SizeRange, size_range
from hpcconsole.catalog.resources import Resources


class Family(Enum):
    POINT_TO_POINT = auto()
    PAIRS = auto()
    FAN = auto()
    COLLECTIVE = auto()
    NEIGHBOUR = auto()
    BARRIER = auto()
    ONE_SIDED = auto()
    START_UP = auto()


_COLLECTIVES = (
    "allgather allgatherv allreduce alltoall alltoallv alltoallw bcast gather gatherv reduce "
    "reduce_scatter reduce_scatter_block scatter scatterv"
)
_NEIGHBOURS = "allgather allgatherv alltoall alltoallv alltoallw"


def _family(family: Family, names: str, *forms: str) -> dict[str, Family]:
    """Each name in each form, such as `i{}` for the non-blocking one."""
    forms = forms or ("{}",)
    return {f"osu_{form.format(name)}": family for name in names.split() for form in forms}


BENCHMARKS = {
    **_family(Family.POINT_TO_POINT, "latency bw bibw", "{}", "{}_persistent"),
    **_family(Family.POINT_TO_POINT, "latency_mt latency_mp partitioned_latency"),
    **_family(Family.PAIRS, "multi_lat mbw_mr"),
    **_family(Family.FAN, "bw_fan_in bw_fan_out"),
    **_family(Family.COLLECTIVE, _COLLECTIVES, "{}", "i{}", "{}_persistent"),
    **_family(Family.NEIGHBOUR, _NEIGHBOURS, "neighbor_{}", "ineighbor_{}"),
    **_family(Family.BARRIER, "barrier ibarrier barrier_persistent"),
    **_family(Family.ONE_SIDED, "put get acc get_acc cas fop", "{}_latency"),
    **_family(Family.ONE_SIDED, "put_bw get_bw put_bibw"),
    **_family(Family.START_UP, "init hello"),
}
_ATOMICS = ("osu_cas_latency", "osu_fop_latency")  # one element, whatever sizes are asked for
_GROUPS = (Family.COLLECTIVE, Family.NEIGHBOUR, Family.BARRIER)
_WITHOUT_BUFFERS = (Family.BARRIER, Family.START_UP)
_HOST_ONLY = ("osu_latency_mt", "osu_latency_mp")
_ACCELERATOR = re.compile(r"(?:^| )(?:-d ?|--acc[a-z]*[ =])(\w+)")
_BUFFERS = re.compile(r"(?:^| )(?!H H)(?:H|D|M[HD]?) (?:H|D|M[HD]?)(?: |$)")
_MEMORY_LIMIT = re.compile(r"(?:^| )(?:-M ?|--mem[a-z-]*[ =])(\d{1,20})")

Interface = Literal["", "cuda", "rocm", "sycl", "openacc", "managed"]


def _benchmark(name: str) -> str:
    name = "osu_" + name.lower().removeprefix("osu_")
    if name not in BENCHMARKS:
        mend = did_you_mean(name, BENCHMARKS) or " Run other programs with `command`"
        raise ValueError(f"'{name}' is not an OSU MPI benchmark.{mend}")
    return name


class Osu(Model):
    benchmark: Annotated[Line, AfterValidator(_benchmark), schema("string", "array")]
    message_size: Annotated[
        SizeRange, BeforeValidator(size_range), schema("string", "integer", "array")
    ] = Field(default_factory=SizeRange, description='128 (a maximum), "2:128", "2:" or "1K:4M"')
    iterations: Count | None = None
    warmup: Whole | None = None
    mem_limit: Bytes | None = Field(None, description="Memory a process, for collectives")
    full: Flag = Field(default=True, description="Minimum and maximum as well, for collectives")
    validated: Flag = Field(default=False, alias="validate", description="Check the data received")
    gpu: Annotated[Interface, BeforeValidator(lowered)] = Field(
        "", description="Put the buffers on GPUs, through this interface"
    )
    buffers: Line = Field("", description='Send and receive buffers, such as "H D"; default "D D"')
    extra_args: Words = ()
    benchmarks_dir: Line = Field("", description="Where the binary is; inside the container if any")

    @model_validator(mode="after")
    def _buffers_need_a_gpu(self) -> Self:
        if self.buffers and not re.fullmatch(r"(H|D|M[HD]?) +(H|D|M[HD]?)", self.buffers.upper()):
            raise ValueError('buffers takes two of H (host), D (device) and M (managed): "H D"')
        if self.buffers and not self.gpu:
            raise ValueError('buffers needs gpu, as in gpu = "cuda"')
        return self

    @property
    def family(self) -> Family:
        return BENCHMARKS[self.benchmark]

    @property
    def sized(self) -> bool:
        return self.family not in _WITHOUT_BUFFERS and self.benchmark not in _ATOMICS

    @property
    def validates(self) -> bool:
        if self.family is Family.ONE_SIDED:
            return self.validated and self.benchmark in (*_ATOMICS, "osu_acc_latency")
        return self.validated and self.family not in (Family.FAN, Family.BARRIER, Family.START_UP)

    @property
    def on_gpu(self) -> bool:
        """Whether GPU buffers were asked for. Barriers and start-up have no buffers at all."""
        if self.family in _WITHOUT_BUFFERS:
            return False
        return bool(self.gpu or _ACCELERATOR.search(self._extra) or _BUFFERS.search(self._extra))

    @property
    def host_only(self) -> bool:
        """These refuse -d."""
        return self.family is Family.NEIGHBOUR or self.benchmark in _HOST_ONLY

    @property
    def gpu_unmarked(self) -> bool:
        """Whether the output would not name the GPU, so that OSU's taking -d is the proof."""
        # OSU stops looking for options at the first buffer letter.
        options = _BUFFERS.split(" ".join(self.arguments(2)))[0]
        if not (found := _ACCELERATOR.search(options)):
            return False
        if found[1].lower() == "managed" and self.family is not Family.POINT_TO_POINT:
            return True
        return self.family is Family.PAIRS or self.benchmark == "osu_get_acc_latency"

    @property
    def _extra(self) -> str:
        return " ".join(self.extra_args)

    @property
    def _default_largest_size(self) -> int:
        return 1 << 20 if self.family in _GROUPS else 4 << 20

    def sizes(self, ranks: int) -> SizeRange:
        """`mem_limit` lowers the largest size, as OSU's own -M did until 7.5 dropped it."""
        if self.mem_limit is None or self.family not in _GROUPS:
            return self.message_size
        high = self.message_size.high
        if high is None:
            high = self._default_largest_size
        room = self.mem_limit // self._buffers_a_rank(ranks)
        return self.message_size._replace(high=min(room, high))

    def expected_sizes(self, ranks: int) -> SizeRange:
        """The sizes of a whole table, with any -m among `extra_args` counted in."""
        sizes = osu_sizes.in_arguments(self.arguments(ranks)) or SizeRange()
        if sizes.high is None:
            return sizes._replace(high=self._default_largest_size)
        return sizes

    def quiet_limit(self, ranks: int) -> int | None:
        """The largest size that OSU's own memory limit allows a collective."""
        if self.family not in _GROUPS:
            return None
        given = _MEMORY_LIMIT.search(self._extra)
        limit = int(given[1]) if given else 512 << 20
        return limit // self._buffers_a_rank(ranks)

    def _buffers_a_rank(self, ranks: int) -> int:
        return ranks if re.search("gather|alltoall|osu_i?scatter", self.benchmark) else 1

    def arguments(self, ranks: int) -> list[str]:
        """Short options only, since 5.x has no long ones."""
        if self.family is Family.START_UP:
            return list(self.extra_args)
        words = []
        if self.sized and (sizes := self.sizes(ranks)) != SizeRange():
            # Always with the colon, and in bytes: `-m 128` can crash, and `1K` is read as 1.
            ends = ["" if end is None else str(end) for end in (sizes.low, sizes.high)]
            words += ["-m", ":".join(ends)]
        for flag, number in (("-i", self.iterations), ("-x", self.warmup)):
            if number is not None:
                words += [flag, str(number)]
        if self.full and self.family in _GROUPS:
            words.append("-f")
        if self.validates:
            words.append("-c")
        if self.validates and self.benchmark == "osu_latency_mt":
            words += ["-t", "1:1"]  # it wants as many senders as receivers; more garble its header
        words += self.extra_args
        if self.gpu and self.on_gpu and not self.host_only:
            words += self._gpu_arguments()  # last, since OSU reads no option after the buffers
        return words

    def _gpu_arguments(self) -> list[str]:
        if self.family in _GROUPS:
            return ["-d", self.gpu]
        if self.gpu == "managed":  # with `-d managed`, most of these cannot allocate a buffer
            return ["-d", "cuda", *(self.buffers or "M M").upper().split()]
        return ["-d", self.gpu, *(self.buffers or "D D").upper().split()]

    def command(self, ranks: int) -> str:
        if self.on_gpu and self.host_only:
            why = f"{self.benchmark} has no GPU buffers in OSU; run it without them"
            return shlex.join(["skip", why])
        return shlex.join(["hc_osu", self.benchmarks_dir, self.benchmark, *self.arguments(ranks)])

    @property
    def _fewest_ranks(self) -> int:
        if any(word.startswith("-N") for word in self.extra_args):
            return 2  # a neighbourhood of the user's own
        return {Family.NEIGHBOUR: 3, Family.START_UP: 1}.get(self.family, 2)

    def fit(self, asked: Resources) -> Resources:
        """The resources that give this benchmark a rank count it can run with."""
        if self.on_gpu and not self.host_only and not (asked.gpus or asked.gres):
            asked = asked.but(gpus=1)
        if not (asked.nodes or asked.tasks):
            asked = asked.but(nodes=2)
        nodes = asked.node_count
        if self.family in (Family.POINT_TO_POINT, Family.ONE_SIDED):
            if nodes == 1:
                return asked.but(nodes=1, tasks=None, tasks_per_node=2)
            return asked.but(nodes=2, tasks=None, tasks_per_node=1)
        least, even = self._fewest_ranks, self.family is Family.PAIRS
        if not (asked.tasks or asked.tasks_per_node):
            tasks_per_node = 2 if even and nodes % 2 == 1 else divided_up(least, nodes)
            asked = asked.but(tasks_per_node=tasks_per_node)
        if asked.ranks < least or (even and asked.ranks % 2 == 1):
            wanted = "an even number of" if even else f"at least {least}"
            raise ValueError(f"{self.benchmark} needs {wanted} tasks, not {asked.ranks}")
        if self.family is Family.FAN and (nodes < 2 or asked.ranks % nodes):
            raise ValueError(f"{self.benchmark} needs several nodes, with equal tasks on each")
        return asked
