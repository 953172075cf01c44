"""What is expected of OSU's output, which also depends on its version."""

import re
from typing import NamedTuple

from hpcconsole.catalog.osu_sizes import SizeRange
from hpcconsole.readers.osu.table import Table


class Expected(NamedTuple):
    """What the benchmark was told to do, as far as that is known."""

    benchmark: str = ""
    sizes: SizeRange | None = None
    ranks: int | None = None
    on_gpu: bool = False
    gpu_unmarked: bool = False
    """OSU would print no sign of the GPU here, but a build without support refuses to start."""
    validates: bool = False
    quiet_limit: int | None = None
    """The size at which older versions stop without a word, to stay within their memory limit."""
    any_first_size: bool = False
    """`sizes` is a user's word on where the tables end, and may leave out where they start."""


def is_older(table: Table, version: tuple[int, int]) -> bool:
    numbers = tuple(int(number) for number in re.findall(r"\d{1,9}", table.version))
    return bool(numbers) and numbers < version
