"""The `osu` key: which options and how many ranks each benchmark takes."""

import re
import shlex
from enum import Enum, auto
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hpcconsole.base.errors import did_you_mean
from hpcconsole.base.units import parse_size
from hpcconsole.catalog.fields import Bytes, Count, Flag, Line, Model, Whole, Words, lowered, schema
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
    return {f"osu_{form.format(n)}": family for n in names.split() for form in forms or ["{}"]}


BENCHMARKS = {
    **_family(Family.POINT_TO_POINT, "latency bw bibw", "{}", "{}_persistent"),
    **_family(Family.POINT_TO_POINT, "latency_mt latency_mp"),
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


class SizeRange(NamedTuple):
    low: int | None = None
    high: int | None = None


def _size_range(value: Any) -> SizeRange:
    low, _, high = str(value).rpartition(":")
    try:
        sizes = [
            parse_size(end, bare_is_bytes=True) if end.strip() else None for end in (low, high)
        ]
    except ValueError:
        raise ValueError(f'"{value}" is not a size range; write 128, "2:128" or "1K:4M"') from None
    found = SizeRange(*sizes)
    if found.low is not None and found.high is not None and found.low > found.high:
        raise ValueError(f'"{value}" runs backwards; write "{high}:{low}"')
    return found


def _benchmark(name: str) -> str:
    name = "osu_" + name.lower().removeprefix("osu_")
    if name not in BENCHMARKS:
        mend = did_you_mean(name, BENCHMARKS) or " Run other programs with `command`"
        raise ValueError(f"'{name}' is not an OSU MPI benchmark.{mend}")
    return name


class Osu(Model):
    benchmark: Annotated[Line, AfterValidator(_benchmark), schema("string", "array")]
    message_size: Annotated[
        SizeRange, BeforeValidator(_size_range), schema("string", "integer", "array")
    ] = Field(SizeRange(), description='128 (a maximum), "2:128", "2:" or "1K:4M"')
    iterations: Count | None = None
    warmup: Whole | None = None
    mem_limit: Bytes | None = Field(None, description="Memory a process, for collectives")
    full: Flag = Field(True, description="Minimum and maximum as well, for collectives")
    validated: Flag = Field(False, alias="validate", description="Check the data received")
    gpu: Annotated[Literal["", "cuda", "rocm", "openacc", "managed"], BeforeValidator(lowered)] = (
        Field("", description="Put the buffers on GPUs, through this interface")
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
        return self.family not in (Family.BARRIER, Family.START_UP) and (
            self.benchmark not in _ATOMICS
        )

    @property
    def validates(self) -> bool:
        if self.family is Family.ONE_SIDED:
            return self.validated and self.benchmark in (*_ATOMICS, "osu_acc_latency")
        return self.validated and self.family not in (Family.FAN, Family.BARRIER, Family.START_UP)

    @property
    def on_gpu(self) -> bool:
        return bool(self.gpu) and self.family not in (Family.BARRIER, Family.START_UP)

    def sizes(self, ranks: int) -> SizeRange:
        """`mem_limit` lowers the largest size, as OSU's own -M did until 7.5 dropped it."""
        low, high = self.message_size
        if self.mem_limit is None or self.family not in _GROUPS:
            return self.message_size
        one_for_each_rank = re.search("gather|alltoall|_i?scatter", self.benchmark)
        room = self.mem_limit // (ranks if one_for_each_rank else 1)
        return SizeRange(low, min(room, 1 << 20 if high is None else high))

    def largest_size(self, ranks: int) -> int | None:
        """The size that a whole table reaches, to within one doubling."""
        if not self.sized or any(arg.startswith(("-m", "--mes")) for arg in self.extra_args):
            return None
        high = self.sizes(ranks).high
        return high if high is not None else 1 << 20 if self.family in _GROUPS else 4 << 20

    def arguments(self, ranks: int) -> list[str]:
        """Short options only, since 5.x has no long ones."""
        if self.family is Family.START_UP:
            return list(self.extra_args)
        words = []
        if self.sized and (sizes := self.sizes(ranks)) != SizeRange():
            # Always with the colon, and in bytes: `-m 128` can crash, and `1K` is read as 1.
            words += ["-m", ":".join("" if n is None else str(n) for n in sizes)]
        grouped = self.family in _GROUPS
        for flag, number in (("-i", self.iterations), ("-x", self.warmup)):
            words += [] if number is None else [flag, str(number)]
        words += ["-f"] * (self.full and grouped) + ["-c"] * self.validates
        if self.validates and self.benchmark == "osu_latency_mt":
            words += ["-t", "1:1"]  # it wants as many senders as receivers; more garble its header
        words += self.extra_args
        if self.on_gpu:
            words += ["-d", self.gpu]
            if not grouped:  # last, since a build without GPU support ignores what follows
                words += (
                    (self.buffers or ("M M" if self.gpu == "managed" else "D D")).upper().split()
                )
        return words

    def command(self, ranks: int) -> str:
        return shlex.join(["hc_osu", self.benchmarks_dir, self.benchmark, *self.arguments(ranks)])

    def fit(self, asked: Resources) -> Resources:
        """The resources that give this benchmark a rank count it can run with."""
        if self.on_gpu and not (asked.gpus or asked.gres):
            asked = asked.but(gpus=1)
        if not (asked.nodes or asked.tasks):
            asked = asked.but(nodes=2)
        nodes = asked.node_count
        if self.family in (Family.POINT_TO_POINT, Family.ONE_SIDED):
            nodes = min(nodes, 2)
            return asked.but(nodes=nodes, tasks=None, tasks_per_node=2 // nodes)
        least = {Family.NEIGHBOUR: 3, Family.START_UP: 1}.get(self.family, 2)
        if any(arg.startswith("-N") for arg in self.extra_args):
            least = 2
        even = self.family is Family.PAIRS
        if not (asked.tasks or asked.tasks_per_node):
            asked = asked.but(tasks_per_node=max(-(-least // nodes), 1 + (even and nodes % 2)))
        if asked.ranks < least or (even and asked.ranks % 2):
            wanted = "an even number of" if even else f"at least {least}"
            raise ValueError(f"{self.benchmark} needs {wanted} tasks, not {asked.ranks}")
        if self.family is Family.FAN and (nodes < 2 or asked.ranks % nodes):
            raise ValueError(f"{self.benchmark} needs several nodes, with equal tasks on each")
        return asked
