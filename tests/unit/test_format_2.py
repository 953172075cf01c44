"""Runs that release 0.2.0 stored, each beside the tables that that release exported from it."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

RUNS = Path(__file__).parents[1] / "data/runs/format-2"
NAMES = sorted(folder.name for folder in RUNS.iterdir())
SENTENCES = ("reason", "evidence", "action")


def install(user, name):
    """A copy, since reading a run may write its caches."""
    (folder,) = (RUNS / name).glob("2*")
    assert json.loads((folder / "run.json").read_text())["format"] == 2
    return shutil.copytree(folder, user.home / "data/hpcconsole/runs" / folder.name)


def as_promised(row, columns):
    """A later release may add columns, and may word a sentence anew."""
    return {key: bool(row[key]) if key in SENTENCES else row[key] for key in columns}


@pytest.mark.parametrize("name", NAMES)
def test_it_exports_what_its_own_release_did(user, name):
    folder = install(user, name)
    tables = sorted((RUNS / name).glob("*.csv"))
    assert tables
    for table in tables:
        reader = csv.DictReader(io.StringIO(table.read_text(encoding="utf-8")))
        expected = [as_promised(row, reader.fieldnames) for row in reader]
        rows = user.rows("--table", table.stem, "--all-attempts")
        assert [as_promised(row, reader.fieldnames) for row in rows] == expected
    for kind in ("junit", "html"):
        assert folder.name in user("export", "--format", kind).stdout


def test_its_logs_and_its_name_are_kept(user):
    install(user, "endings")
    assert user("logs", "endings", "code", "--stderr").stdout == "oops\n"


def test_its_bad_nodes_are_kept(user):
    install(user, "check")
    assert user("suspects").stdout == "n2\n"
