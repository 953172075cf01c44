"""Replies of a real OpenPBS, with only folder names changed. index.tsv has their commands."""

import csv
from pathlib import Path

from hpcconsole.shell.protocol import Reply

FOLDER = Path(__file__).with_name("recordings")
with (FOLDER / "index.tsv").open() as index:
    CODES = {row["file"]: row["exit_status"] for row in csv.DictReader(index, delimiter="\t")}


def text(name):
    return (FOLDER / name).read_text()


def reply(name):
    data = (FOLDER / name).read_bytes()
    streams = (b"", data) if ".stderr." in name else (data, b"")
    return Reply(int(CODES[name]), *streams)
