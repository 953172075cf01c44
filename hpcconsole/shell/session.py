"""One pipe to `server.sh`: requests go out, and replies come back framed by a random marker."""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hpcconsole.base.text import decode, one_line
from hpcconsole.shell.pipes import Pipe

_SERVER = Path(__file__).with_name("server.sh").read_bytes()
_NOTHING = memoryview(b"")


class Output(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes


class Silence(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


@dataclass(eq=False)
class Batch:
    """Scripts that run in the background on the far side."""

    size: int
    allowed: float
    """Seconds for all of them."""
    began: float = field(default_factory=time.monotonic)
    streams: dict[bytes, bytes] = field(default_factory=dict)
    ended: threading.Event = field(default_factory=threading.Event)


class _Frame(NamedTuple):
    label: bytes
    """A script's exit code, or else `out` or `err` with the number of a batch."""
    data: bytes


class _Frames:
    def __init__(self, marker: bytes) -> None:
        self._marker = b"\n" + marker
        self._end = re.compile(rb"\n%s (\w+)\n" % marker)
        self.rest = bytearray()

    def add(self, data: bytes) -> list[_Frame]:
        """The frames that this data completes."""
        frames = []
        start = max(0, len(self.rest) - 60)
        self.rest += data
        # find() is ten times as fast as the pattern's own search.
        while (at := self.rest.find(self._marker, start)) >= 0 and (
            found := self._end.match(self.rest, at)
        ):
            frames.append(_Frame(bytes(found[1]), bytes(memoryview(self.rest)[: found.start()])))
            del self.rest[: found.end()]
            start = 0
        return frames


class Session:
    """For one thread at a time. Methods raise Silence, and EOFError once the other end is gone."""

    def __init__(self, pipe: Pipe) -> None:
        self.why_closed = ""
        self._pipe = pipe
        marker, self._inner_marker = os.urandom(12).hex().encode(), os.urandom(12).hex().encode()
        self._unsent_server = _SERVER.replace(b"MARKER", marker).replace(
            b"INNER", self._inner_marker
        )
        self._stdout, self._stderr = _Frames(marker), _Frames(marker)
        self._stdout_frames: deque[_Frame] = deque()
        self._stderr_frames: deque[_Frame] = deque()
        self._batches: dict[int, Batch] = {}
        self._batches_started = 0

    def run(self, scripts: Sequence[str], timeout: float) -> list[Output]:
        return self._talk(_requests(scripts, b"now"), len(scripts), timeout)

    def start(self, scripts: Sequence[str], timeout: float) -> Batch:
        """`timeout` is for each script."""
        self._batches_started += 1
        number = self._batches_started
        batch = self._batches[number] = Batch(len(scripts), timeout * len(scripts))
        self._talk(_requests(scripts, b"batch") + _requests([str(number)], b"aside"), 0, timeout)
        return batch

    def collect(self, batch: Batch) -> list[Output] | None:
        """A batch's replies, if they are there or come in a moment."""
        while not batch.ended.is_set():
            if self._exchange(_NOTHING, 0.002) is None:
                if time.monotonic() - batch.began > batch.allowed:
                    raise Silence(batch.allowed)
                return None
        # The first frame holds what came before the batch's own output.
        stdout = _Frames(self._inner_marker).add(batch.streams[b"out"])[1:]
        stderr = _Frames(self._inner_marker).add(batch.streams[b"err"])[1:]
        if not len(stdout) == len(stderr) == batch.size:
            raise EOFError  # someone killed its processes
        return list(map(_output, stdout, stderr))

    def last_words(self) -> str:
        said = decode(bytes(self._stderr.rest[-500:]))
        return one_line(f"{said} {self._pipe.last_words()}").strip()

    def close(self, why: str) -> None:
        self.why_closed = why
        self._pipe.close()

    def _talk(self, request: bytes, count: int, timeout: float) -> list[Output]:
        # The server's own first reply holds whatever the login scripts printed.
        skipped = 1 if self._unsent_server else 0
        outgoing, self._unsent_server = memoryview(self._unsent_server + request), b""
        self._drop_chatter()
        heard = time.monotonic()
        while outgoing or self._replies_in() < skipped + count:
            if (sent := self._exchange(outgoing, 1)) is not None:
                outgoing, heard = outgoing[sent:], time.monotonic()
            elif time.monotonic() - heard > timeout:
                raise Silence(timeout)
        outputs = [
            _output(self._stdout_frames.popleft(), self._stderr_frames.popleft())
            for _ in range(skipped + count)
        ]
        return outputs[skipped:]

    def _replies_in(self) -> int:
        return min(len(self._stdout_frames), len(self._stderr_frames))

    def _drop_chatter(self) -> None:
        """Drops what a login script's child has printed since the last request."""
        self._exchange(_NOTHING, 0)
        self._stderr.rest.clear()
        if not self._batches:  # else it may be the start of a batch's reply
            self._stdout.rest.clear()

    def _exchange(self, outgoing: memoryview, timeout: float) -> int | None:
        """How many bytes went out. None if nothing moved either way."""
        sent, stdout, stderr = self._pipe.exchange(outgoing, timeout)
        self._stderr_frames += self._stderr.add(stderr)
        for frame in self._stdout.add(stdout):
            if frame.label.isdigit():
                self._stdout_frames.append(frame)
            else:
                self._take_stream(frame)
        return sent if sent or stdout or stderr else None

    def _take_stream(self, frame: _Frame) -> None:
        stream, number = frame.label[:3], int(frame.label[3:])
        batch = self._batches[number]
        batch.streams[stream] = frame.data
        if len(batch.streams) == 2:
            del self._batches[number]
            batch.ended.set()


def _requests(scripts: Sequence[str], when: bytes) -> bytes:
    bodies = ((script or ":").encode(errors="surrogateescape") for script in scripts)
    return b"".join(b"%d %s\n%s" % (len(body), when, body) for body in bodies)


def _output(stdout: _Frame, stderr: _Frame) -> Output:
    return Output(int(stdout.label), stdout.data, stderr.data)
