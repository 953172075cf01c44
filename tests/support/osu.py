"""Recorded OSU outputs, and how to read one."""

from pathlib import Path

from hpcconsole.readers.base import Asked
from hpcconsole.readers.lines import Lines
from hpcconsole.readers.output import Output

OWN = Path(__file__).parents[1] / "data/osu"


def read(data):
    output = Output("osu", Asked())
    data = data if isinstance(data, bytes) else data.encode()
    output.feed("stdout", Lines().feed(data, last=True))
    return output.reader.parser
