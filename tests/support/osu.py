"""Recorded OSU outputs, and how to read one."""

from pathlib import Path

from hpcconsole.results.lines import Lines
from hpcconsole.results.osu_reader import OsuReader

OWN = Path(__file__).parents[1] / "data/osu"


def read(data):
    reader = OsuReader()
    reader.feed(Lines().feed(data if isinstance(data, bytes) else data.encode(), last=True))
    return reader
