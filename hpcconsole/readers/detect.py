"""Tells from a text which reader is for it."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from hpcconsole.base.errors import BadInput
from hpcconsole.base.plugins import READERS
from hpcconsole.readers.lines import lines_with

_LONGEST = 2_000
# Texts of which each line that a reader's signature finds holds one. A reader is not even loaded
# for a chunk without any, so that more readers do not make an import slower.
_MARKS = {
    "osu": ("OSU ", "OMB ", "Size"),
    "hpl": ("HPLinpack", "HPL-NVIDIA", "HPL ERROR", "HPC Challenge", "T/V "),
    "hpcg": ("HPCG", "Distributed Processes"),
    "stream": ("STREAM", "This system uses", "Function "),
    "ior": ("MPI Coordinated Test",),
    "mdtest": (" was launched with", "-- started at"),
    "fio": ("fio-", "fio version", "): rw="),
    "imb": (" Benchmark",),
    "iperf3": ("Connecting to host", "iperf3: ", "[ ID]", '"start":', '{"event":'),
    "stress": ("stress-ng: ", "memtester version", "Log: Commandline", "Stats: S"),
    "babelstream": ("BabelStream", "STREAM", " kernels ", "Function ", "function,num_times"),
    "nccl": ("# nThread ", "ccl-tests version", "# Collective test", ": Test "),
    "perftest": (
        "BW Test",
        "Latency Test",
        "Multicast Test",
        "#iterations",
        "Did not detect",
        "find the Infiniband",
        "No IB devices",
    ),
    "gpu-burn": ("proc'd: ", " GPUs:", "Burning for ", "init a GPU test"),
    "nvbandwidth": ("nvbandwidth", "_memcpy_", "_latency_sm", "Running all_to", "Running one_to"),
    "dcgmi": ("ran diagnostic", "Diagnostic"),
}


class Detected(NamedTuple):
    reader: str
    """Empty if none knows the text."""
    broken: list[str]
    """Why some of other packages' readers could not be asked."""


def detect(chunks: Iterable[list[str]]) -> Detected:
    """The reader whose signature comes first. It stops taking chunks of lines once it knows.

    Other packages' readers are loaded only after a chunk that no built-in one knows.
    """
    built_in = _Signatures(READERS.built_in)
    outside: _Signatures | None = None
    for lines in chunks:
        if name := built_in.first_in(lines):
            return Detected(name, [])
        outside = outside or _Signatures(READERS.outside)
        if name := outside.first_in(lines):
            return Detected(name, [])
    return Detected("", outside.broken if outside else [])


def others_in(lines: list[str], known: Collection[str]) -> list[str]:
    """The built-in readers, besides those `known`, whose signature is in these lines."""
    names = [name for name in READERS.built_in if name not in known]
    return _Signatures(names).all_in(lines)


class _Signatures:
    def __init__(self, names: Iterable[str]) -> None:
        self.broken: list[str] = []
        self._names = list(names)
        self._patterns: dict[str, re.Pattern[str] | None] = {}

    def first_in(self, lines: list[str]) -> str:
        text, first = "\n".join(lines), ""
        for name in self._names:
            if (number := self._place(name, lines, text)) is not None:
                first, lines = name, lines[:number]  # only an earlier line can overrule it
                text = "\n".join(lines)
        return first

    def all_in(self, lines: list[str]) -> list[str]:
        text = "\n".join(lines)
        return [name for name in self._names if self._place(name, lines, text) is not None]

    def _place(self, name: str, lines: list[str], text: str) -> int | None:
        likely = sorted(lines_with(_MARKS[name], text)) if name in _MARKS else range(len(lines))
        if likely and (pattern := self._pattern(name)):
            for number in likely:
                if pattern.search(lines[number], 0, _LONGEST):
                    return number
        return None

    def _pattern(self, name: str) -> re.Pattern[str] | None:
        if name not in self._patterns:
            try:
                self._patterns[name] = READERS.load(name).signature
            except BadInput as error:
                self._patterns[name] = None
                self.broken.append(str(error))
        return self._patterns[name]
