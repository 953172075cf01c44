"""Recorded OSU outputs, and how to read one."""

from pathlib import Path

from hpcconsole.readers.lines import Lines
from hpcconsole.readers.osu.reader import OsuReader

OWN = Path(__file__).parents[1] / "data/osu"


def read(data):
    reader = OsuReader()
    reader.feed(Lines().feed(data if isinstance(data, bytes) else data.encode(), last=True))
    return reader
