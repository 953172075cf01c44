"""One way in to every export format."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput, describe
from hpcconsole.reports import tables
from hpcconsole.reports.shareable import Shareable
from hpcconsole.store.folders import Stored

SUFFIXES = {"csv": ".csv", "json": ".json", "junit": ".xml", "html": ".html"}
_FORMATS = {suffix: name for name, suffix in SUFFIXES.items()} | {".htm": "html", ".junit": "junit"}
_PLAIN_TEXT = (".txt", ".out", ".log", ".dat", ".tmp")
# Whatever --format says, the program that opens such a file could not read it.
_BINARY_FORMATS = (
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".eps", ".ps", ".pdf"),
    *(".xls", ".xlsx", ".ods", ".doc", ".docx", ".odt", ".pptx", ".parquet"),
    *(".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst"),
)


class Export(NamedTuple):
    format: str = "csv"
    table: str = "results"
    all_attempts: bool = False
    keep_secrets: bool = False


def format_for(path: Path, asked: str = "") -> str:
    """The format that was asked for, or else the one that the file's ending stands for."""
    suffix = path.suffix.lower()
    if suffix in _BINARY_FORMATS:
        raise _cannot_write(path, "The HTML report has the curves.")
    if asked:
        return asked
    if suffix in _FORMATS:
        return _FORMATS[suffix]
    names_a_format = suffix[1:2].isalpha()  # unlike no ending at all, or that of results.2027
    if suffix in _PLAIN_TEXT or not names_a_format or _is_special(path):
        return "csv"
    raise _cannot_write(path, "Or pass --format.")


def _cannot_write(path: Path, mend: str) -> BadInput:
    return BadInput(
        f"hpcconsole writes no {path.suffix} files. Use .csv, .json, .xml or .html. {mend}"
    )


def write(stored: Stored, export: Export, out: TextIO) -> None:
    shared = Shareable(stored, keep_secrets=export.keep_secrets)
    attempts = tables.exported_attempts(stored.run, all_attempts=export.all_attempts)
    if export.format == "junit":
        from hpcconsole.reports.junit import write_junit

        write_junit(shared, attempts, out)
    elif export.format == "html":
        from hpcconsole.reports.html import write_html

        write_html(shared, out)
    elif export.format == "json":
        tables.write_json(shared, export.table, attempts, out)
    else:
        tables.write_csv(shared, export.table, attempts, out)


def save(stored: Stored, export: Export, path: Path) -> None:
    """An export that fails leaves the file that was there before."""
    try:
        with _opened(path) if _is_special(path) else _replacing(path.resolve()) as out:
            write(stored, export, out)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror or describe(error)}.") from None


def _opened(path: Path) -> TextIO:
    return open(path, "w", encoding="utf-8", newline="", opener=paths.private)


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    """A draft, which takes the file's place once it is whole."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with _opened(draft) as out:
            yield out
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def _is_special(path: Path) -> bool:
    """Such as /dev/stdout."""
    return path.exists() and not path.is_file()
