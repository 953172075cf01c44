"""iperf3's client, as text, JSON or a stream of JSON events. What counts is what arrived."""

import re
from typing import Any

import msgspec

from hpcconsole.readers.base import Asked, Kind
from hpcconsole.readers.programs import document
from hpcconsole.readers.programs.common import NUMBER, Benchmark, Match, on
from hpcconsole.readers.programs.options import Options

_OPENING = r'"start":\s*\{\s*(?:$|"connected")|"event":\s*"(?:start|end|error)",\s*"data"'
_RATE = (
    r"(?:\[ *(?P<stream>\d+|SUM)\])?(?:\[(?P<role>[TR]X)-C\])?\s*"
    rf"(?P<start>{NUMBER})-(?P<end>{NUMBER})"
    rf" +sec +\S+ \w+ +(?P<rate>{NUMBER}) (?P<prefix>[KMGT]?)(?P<unit>bits|Bytes)/sec"
)
_POWERS = {"": 0, "K": 1, "M": 2, "G": 3, "T": 4}


class _Sum(msgspec.Struct):
    bits_per_second: float
    seconds: float
    lost_percent: float | None = None


class _End(msgspec.Struct):
    sum_received: _Sum | None = None
    sum_received_bidir_reverse: _Sum | None = None
    sum: _Sum | None = None
    """All that UDP has before version 3.11: what was sent, and the loss."""
    streams: list[Any] = []


class _Test(msgspec.Struct):
    duration: float = 0
    num_streams: int = 0
    bytes: int = 0
    blocks: int = 0


class _Start(msgspec.Struct):
    test_start: _Test = msgspec.field(default_factory=_Test)


class _Report(msgspec.Struct):
    start: _Start = msgspec.field(default_factory=_Start)
    end: _End = msgspec.field(default_factory=_End)
    error: str = ""
    event: str = ""
    data: Any = None


class Iperf3(Benchmark):
    program = "iperf3"
    proof = 'the receiver\'s totals and "iperf Done."'
    signature = re.compile(
        r"Connecting to host \S+, port \d|iperf3: error - |\[ ID\](?:\[Role\])? Interval .*Retr"
        rf"|(?:\{{ ?)?(?:{_OPENING})"
    )
    keywords = ("Connecting to host", "iperf", " receiver", "%)", '"start":', '{"event":')
    complaints = re.compile(r"iperf3: (?:error|interrupt - the client|parameter error)")
    longest_line = document.LONGEST

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._document = document.Document(self, _OPENING)
        self._options = Options.of("iperf3", asked, having=r"(?<!\S)(?:-c|--client)")
        self._totals: dict[str, Match] = {}
        self._sent_rows: dict[str, Match] = {}
        self._streams = 0
        self._streamed_start = _Start()

    def parse(self, text: str) -> None:
        if not self._document.takes(text):
            super().parse(text)
        elif report := self._document.finished(_Report):
            if report.event:
                self._event(report)
            else:
                self._report(report)

    @on(r"Connecting to host ")
    def _began(self, _: Match) -> None:
        self.runs.begin()
        self._totals, self._sent_rows, self._streams = {}, {}, 0

    @on(rf"{_RATE}(?:.*\((?P<loss>{NUMBER})%\))?.* receiver$")
    def _received(self, row: Match) -> None:
        self._totals[row["role"] or ""] = row  # the sum comes after its streams
        if row["stream"] != "SUM":
            self._streams += 1

    @on(rf"{_RATE} +{NUMBER} ms .*\((?P<loss>{NUMBER})%\)$")
    def _sent(self, row: Match) -> None:
        """Version 3.1 has no row for UDP's receiver. Intervals look alike, but come earlier."""
        if not float(row["start"]):
            self._sent_rows[row["stream"] or ""] = row

    @on(r"iperf Done\.")
    def _ended(self, _: Match) -> None:
        self.runs.end()
        is_as_sent = not self._totals
        if is_as_sent and self._sent_rows:
            self._totals[""] = self._sent_rows.get("SUM") or next(iter(self._sent_rows.values()))
            self._streams = len(self._sent_rows.keys() - {"SUM"})
        if not self._totals:
            self.reject(Kind.NO_ROWS, "printed no totals of the receiver")
        self._hold_streams(self._streams, self._options.number("-P", "--parallel"))
        for role, row in self._totals.items():
            if row["unit"] == "bits":
                scale = 1000 ** _POWERS[row["prefix"]] / 1e9
            else:
                scale = 8 * 1024 ** _POWERS[row["prefix"]] / 1e9
            if is_as_sent:
                scale *= 1 - float(row["loss"]) / 100
            variant = "reverse" if role == "RX" else "forward"
            self.measured.add("bandwidth", row["rate"], "Gbit/s", variant=variant, scale=scale)
            self.hold_seconds(float(row["end"]), self._options.seconds("-t", "--time"))
            if row["loss"]:
                self._lost(float(row["loss"]), variant)

    def _event(self, report: _Report) -> None:
        try:
            if report.event == "start":
                self.runs.begin()
                self._streamed_start = msgspec.convert(report.data, _Start)
            elif report.event == "end":
                self.runs.end()
                self._report(_Report(self._streamed_start, msgspec.convert(report.data, _End)))
            elif report.event == "error":
                self.report(str(report.data))
        except msgspec.ValidationError as error:
            self.reject(Kind.UNPROVEN, f"printed JSON that cannot be read: {error}")

    def _report(self, report: _Report) -> None:
        end, test = report.end, report.start.test_start
        if report.error:
            self.report(report.error)
            return
        received = end.sum_received
        if not received and end.sum and end.sum.lost_percent is not None:
            arrived = end.sum.bits_per_second * (1 - end.sum.lost_percent / 100)
            received = _Sum(arrived, end.sum.seconds, end.sum.lost_percent)
        if not received:
            self.reject(Kind.NO_ROWS, "printed no totals of the receiver")
        self._hold_streams(len(end.streams), test.num_streams)
        for variant, total in (("forward", received), ("reverse", end.sum_received_bidir_reverse)):
            if total:
                self.measured.add(
                    "bandwidth", total.bits_per_second / 1e9, "Gbit/s", variant=variant
                )
                if not (test.bytes or test.blocks):
                    self.hold_seconds(total.seconds, test.duration)
                if total.lost_percent is not None:
                    self._lost(total.lost_percent, variant)

    def _hold_streams(self, streams: int, asked: int | None) -> None:
        if asked and streams < asked:
            self.reject(Kind.NOT_AS_ASKED, f"ran {streams} of the {asked} streams asked for")

    def _lost(self, percent: float, variant: str) -> None:
        self.measured.add("loss", percent, "%", better="", variant=variant)
        if percent >= 1:
            self.note(f"{percent:.3g}% of the datagrams were lost")
