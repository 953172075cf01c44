"""A program on a pseudo-terminal. Times are those at which its bytes arrived."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from pathlib import Path

import pyte

COLUMNS, LINES = 120, 40


class Screen:
    def __init__(self, bench, *argv):
        self._terminal = pyte.Screen(COLUMNS, LINES)
        self._terminal.report_device_status = lambda *_, **__: None
        self._stream = pyte.ByteStream(self._terminal)
        self._master, other_end = pty.openpty()
        fcntl.ioctl(other_end, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
        self.began = time.perf_counter()
        self._process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, argv)],
            stdin=other_end,
            stdout=other_end,
            stderr=other_end,
            env=bench.env(TERM="xterm-256color"),
            cwd=bench.folder,
        )
        os.close(other_end)

    def _read(self, timeout):
        """When the next burst of output ended, or None if there was none."""
        data, arrived = b"", None
        while select.select([self._master], [], [], 0.001 if data else timeout)[0]:
            data += os.read(self._master, 1 << 16)
            arrived = time.perf_counter()
        self._stream.feed(data)
        return arrived

    def _until(self, condition, since):
        while not ((arrived := self._read(1)) and condition()):
            assert time.perf_counter() - since < 30, "\n".join(self._terminal.display)
        return arrived - since

    def shows(self, text):
        rows = self._terminal.buffer.values()
        return any(text in "".join(row[x].data for x in range(COLUMNS)) for row in rows)

    def wait_for(self, text):
        """Seconds from the program's start."""
        return self.shows(text) or self._until(lambda: self.shows(text), self.began)

    def press(self, keys, then=None):
        """Seconds until a text shows, or else until the body of the screen changes."""

        def body():
            return [dict(self._terminal.buffer[y]) for y in range(3, LINES - 1)]

        before, since = body(), time.perf_counter()
        os.write(self._master, keys.encode())
        return self._until(lambda: self.shows(then) if then else body() != before, since)

    def rest(self, seconds):
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self._read(left)

    def key_times(self, seconds, keys="jjjk"):
        times, end = [], time.perf_counter() + seconds
        while time.perf_counter() < end:
            times.append(self.press(keys[len(times) % len(keys)]))
            self.rest(0.05)
        return times

    @property
    def megabytes(self):
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    @property
    def cpu(self):
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._master)
