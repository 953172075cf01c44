"""Runs a reader over a program's output, and keeps a faulty reader from doing harm."""

import logging
import traceback
from collections.abc import Iterator, Sequence

from hpcconsole.base.errors import BadInput
from hpcconsole.base.plugins import READERS
from hpcconsole.base.text import one_line
from hpcconsole.readers.base import Asked, Fault, Line, Reader
from hpcconsole.readers.lines import lines_with
from hpcconsole.readers.metrics import Series
from hpcconsole.readers.prefixes import Prefixes, without_labels

STREAMS = ("stdout", "stderr")
FEW_LINES = 100
"""A whole output is often no longer, and is quicker to read than to sift by `line_starts`."""
_log = logging.getLogger(__name__)


class ReaderFailed(Exception):
    """The reader is missing or has a bug, which says nothing about the program that it read."""


class Output:
    """Every method raises ReaderFailed."""

    def __init__(self, name: str, asked: Asked) -> None:
        self._name, self._guard = name, _Guard(name)
        self._series: list[Series] | None = None
        """Until it is fed again."""
        try:
            kind: type[Reader] = READERS.load(name)
        except BadInput as error:
            raise ReaderFailed(str(error)) from None
        with self._guard:
            self.reader = kind(asked)
        self._prefixes = {
            stream: Prefixes(kind.signature, whole_lines=kind.writes_whole_lines)
            for stream in STREAMS
        }

    def feed(self, stream: str, lines: Sequence[str]) -> None:
        reader, prefixes = self.reader, self._prefixes[stream]
        self._series = None
        sifts = reader.keywords and not (reader.line_starts and len(lines) < FEW_LINES)
        with self._guard:
            if stream == "stdout" and len(lines) >= FEW_LINES and not prefixes.may_be_comments:
                lines = reader.without_filler(lines)
            longest, strip, read = reader.longest_line, prefixes.strip, reader.read
            for line in _wanted(reader, prefixes, stream, lines) if sifts else lines:
                # Text that was copied from a web page has no-break spaces.
                raw = line[:longest].replace("\N{NO-BREAK SPACE}", " ")
                source, text = strip(raw)
                read(Line(text, source, raw, stream))

    def series(self) -> list[Series]:
        if self._series is None:
            with self._guard:
                self._series = [_storable(series) for series in self.reader.series()]
        return self._series

    def fault(self, exit_code: int | None) -> Fault | None:
        with self._guard:
            fault = self.reader.fault(exit_code)
            if fault is None:
                return None
            reason = fault.reason or f"the reader {self._name} found a fault"
            hosts = tuple(one_line(host, 255) for host in fault.hosts)
            devices = tuple(one_line(device, 80) for device in fault.devices)
            if hosts or devices:
                reason += f" (on {', '.join(hosts + devices)})"
            return fault._replace(
                reason=one_line(reason), hosts=hosts, devices=devices, metric=str(fault.metric)
            )

    def benchmark(self) -> str:
        with self._guard:
            return one_line(self.reader.benchmark(), 200)

    def assumption(self) -> str:
        voids = dict.fromkeys(series.void for series in self.series() if series.void)
        remarks = [f"not a measurement: {why}" for why in voids]
        with self._guard:
            return one_line("; ".join(filter(None, [*remarks, self.reader.assumption()])))


class _Guard:
    """Turns whatever a reader raises into ReaderFailed. A class, since it is entered so often."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, Exception):
            # Without the message, which may quote the job's output.
            trace = "".join(traceback.format_tb(error.__traceback__))
            _log.error("the reader %s raised %s\n%s", self._name, type(error).__name__, trace)
            why = one_line(f"{type(error).__name__}: {error}", 300)
            raise ReaderFailed(f"The reader '{self._name}' has a bug: {why}.") from error


def _wanted(reader: Reader, prefixes: Prefixes, stream: str, lines: Sequence[str]) -> Iterator[str]:
    text = "\n".join(lines).replace("\N{NO-BREAK SPACE}", " ")
    marked = lines_with(reader.keywords, text)
    tables_count = stream == "stdout"
    if tables_count and reader.line_starts:
        yield from _by_start(reader, prefixes, lines, marked, without_labels(f"\n{text}"))
    elif marked or (tables_count and reader.in_table):
        for number, line in enumerate(lines):
            if number in marked or (tables_count and reader.in_table):
                yield line


def _by_start(
    reader: Reader, prefixes: Prefixes, lines: Sequence[str], marked: set[int], text: str
) -> Iterator[str]:
    """It searches only as far as the next marked line, which may show a new prefix."""
    number = place = 0  # the next line, and the line break before it
    bare_lines = text.split("\n")[1:] if marked else []
    for stop in [*sorted(marked), len(lines)]:
        end = len(text)
        if stop < len(lines):
            end = place + sum(map(len, bare_lines[number:stop])) + stop - number
        starts = prefixes.followed_by(reader.line_starts)
        while number < stop:
            if not reader.in_table:
                found = starts.search(text, place, end)
                if not found:
                    break
                number += text.count("\n", place, found.start())
                place = found.start()
            yield lines[number]
            number, place = number + 1, text.find("\n", place + 1)
        if stop < len(lines):
            yield lines[stop]
            number, place = stop + 1, end + 1 + len(bare_lines[stop])


def _storable(series: Series) -> Series:
    """With the types that a stored run must have, or it could not be opened again."""
    if series.better not in ("", "higher", "lower"):
        raise ValueError(f"better is {series.better!r}, not 'higher', 'lower' or ''")
    if series.sizes and len(series.sizes) != len(series.values):
        raise ValueError(f"{series.metric} has not one size for each value")
    return series._replace(
        series=str(series.series),
        metric=str(series.metric),
        unit=str(series.unit),
        sizes=list(map(int, series.sizes)),
        values=list(map(float, series.values)),
        step=float(series.step),
        void=one_line(series.void, 300),
    )
