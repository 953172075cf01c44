"""What a command line, such as one that a script has echoed, asks of a benchmark."""

import re
from typing import NamedTuple

from hpcconsole.catalog import osu_sizes
from hpcconsole.catalog.osu_sizes import SizeRange

_MAY_ASK_FOR_GPU = re.compile(r"(?:^| )(?:-d|--acc|[DM][HD]?(?: |$))")


class Command(NamedTuple):
    sizes: SizeRange | None = None
    """None if a shell had yet to fill in its options."""
    on_gpu: bool = False
    gpu_unmarked: bool = False


def parse(benchmark: str, arguments: str) -> Command:
    options = re.split(r"[|;&>]", arguments)[0]
    if re.search(r"[$`\\]|\.\.\.", options):
        return Command()
    words = options.split()
    sizes = osu_sizes.in_arguments(words) or SizeRange()
    if _MAY_ASK_FOR_GPU.search(options):
        from hpcconsole.catalog.osu import BENCHMARKS, Osu  # pydantic is slow to import

        if benchmark in BENCHMARKS:
            osu = Osu.model_construct(benchmark=benchmark, extra_args=tuple(words))
            return Command(sizes, on_gpu=osu.on_gpu, gpu_unmarked=osu.gpu_unmarked)
    return Command(sizes)
