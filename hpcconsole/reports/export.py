"""One way in to every export format."""

import os
from pathlib import Path
from typing import TextIO

from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput, describe
from hpcconsole.reports import tables
from hpcconsole.runs.store import Stored

SUFFIXES = {"csv": ".csv", "json": ".json", "junit": ".xml", "html": ".html"}


def format_for(path: Path) -> str:
    if path.suffix.lower() in (".xls", ".xlsx", ".ods", ".pdf"):
        raise BadInput(f"hpcconsole writes no {path.suffix} files. Use .csv, .json, .xml or .html.")
    return next((name for name, end in SUFFIXES.items() if path.suffix.lower() == end), "csv")


def write(stored: Stored, kind: str, table: str, every: bool, out: TextIO) -> None:
    if kind == "junit":
        from hpcconsole.reports.junit import write_junit

        write_junit(stored, every, out)
    elif kind == "html":
        from hpcconsole.reports.html import write_html

        write_html(stored, out)
    else:
        (tables.write_json if kind == "json" else tables.write_csv)(stored.run, table, every, out)


def save(stored: Stored, kind: str, table: str, every: bool, path: Path) -> None:
    """An export that fails leaves the file that was there before."""
    special = path.exists() and not path.is_file()  # such as /dev/stdout
    target = path if special else path.resolve()
    draft = target if special else target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        with open(draft, "w", encoding="utf-8", newline="", opener=paths.private) as out:
            write(stored, kind, table, every, out)
        if not special:
            draft.replace(target)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror or describe(error)}.") from None
    finally:
        if not special and draft.exists():
            draft.unlink()
