"""The reader of the OSU Micro-Benchmarks."""

import re
from collections.abc import Sequence

from hpcconsole.readers.base import Asked, Fault, Line, Reader
from hpcconsole.readers.metrics import Series
from hpcconsole.readers.osu import command, comments, faults
from hpcconsole.readers.osu.expected import Expected
from hpcconsole.readers.osu.parser import KEYWORDS, Parser
from hpcconsole.readers.osu.table import ROW_START

_BENCHMARK = re.compile(r"\b(?P<name>osu_[a-z_]+)\b(?!/)['\"]?(?P<arguments>.*)")


class OsuReader(Reader):
    signature = re.compile(r"#\s*(?:O(?:SU|MB) .{0,120}\bTest\b|Size\s)[^\"'#]*$")
    keywords = KEYWORDS
    line_starts = f"#|{ROW_START}"
    in_table = True
    writes_whole_lines = False

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self.parser = Parser()
        self._expected = _expected(asked)

    def read(self, line: Line) -> None:
        if line.stream == "stdout":
            self.parser.read(line)
            self.in_table = self.parser.needs_any_line
        else:
            self.parser.messages.read(line.raw.strip())

    def without_filler(self, lines: Sequence[str]) -> Sequence[str]:
        return comments.without_filler(lines, KEYWORDS, in_section=self.parser.has_sections)

    def series(self) -> list[Series]:
        return self.parser.series()

    def fault(self, exit_code: int | None) -> Fault | None:
        return faults.find_fault(self.parser, self._expected, exit_code)

    def benchmark(self) -> str:
        titles = " ".join(dict.fromkeys(table.title for table in self.parser.tables))
        words = re.findall(r"[^\W_]+", titles.lower())
        return "_".join(word for word in words if word not in ("osu", "omb", "mpi", "test"))

    def assumption(self) -> str:
        return faults.assumption(self.parser, self._expected)


def _expected(asked: Asked) -> Expected:
    osu, ranks = asked.osu, asked.ranks
    if osu and ranks:
        return Expected(
            benchmark=osu.benchmark,
            sizes=osu.expected_sizes(ranks),
            ranks=ranks,
            on_gpu=osu.on_gpu,
            gpu_unmarked=osu.gpu_unmarked,
            validates=osu.validates,
            quiet_limit=osu.quiet_limit(ranks),
        )
    # A command of the user's own says what it asks, if it starts one benchmark with plain options.
    found = _BENCHMARK.search(asked.command)
    if found and len(re.findall(r"\bosu_", asked.command)) == 1:
        own = command.parse(found["name"], found["arguments"])
        return Expected(
            benchmark=found["name"],
            sizes=own.sizes,
            ranks=ranks,
            on_gpu=own.on_gpu,
            gpu_unmarked=own.gpu_unmarked,
        )
    only_the_end = asked.sizes is not None and asked.sizes.high is not None
    return Expected(sizes=asked.sizes, ranks=ranks, any_first_size=only_the_end)
