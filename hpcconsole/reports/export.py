"""One way in to every export format."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput, describe
from hpcconsole.reports import tables
from hpcconsole.reports.shareable import Shareable
from hpcconsole.store.folders import Stored

SUFFIXES = {"csv": ".csv", "json": ".json", "junit": ".xml", "html": ".html"}
_FORMATS = {suffix: name for name, suffix in SUFFIXES.items()} | {".htm": "html", ".junit": "junit"}
_PLAIN_TEXT = (".txt", ".out", ".log", ".dat", ".tmp")
# Whatever --format says, the program that opens such a file could not read it.
_NEVER = (
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".eps", ".ps", ".pdf"),
    *(".xls", ".xlsx", ".ods", ".doc", ".docx", ".odt", ".pptx", ".parquet"),
    *(".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst"),
)


@dataclass(frozen=True)
class Export:
    format: str = "csv"
    table: str = "results"
    all_attempts: bool = False
    keep_secrets: bool = False


def format_for(path: Path, asked: str = "") -> str:
    """The format that was asked for, or else the one that the file's ending stands for."""
    suffix = path.suffix.lower()
    if suffix not in _NEVER:
        if asked or suffix in _FORMATS:
            return asked or _FORMATS[suffix]
        if suffix in _PLAIN_TEXT or not suffix[1:2].isalpha() or _is_special(path):
            return "csv"
    mend = "The HTML report has the curves." if suffix in _NEVER else "Or pass --format."
    raise BadInput(
        f"hpcconsole writes no {path.suffix} files. Use .csv, .json, .xml or .html. {mend}"
    )


def write(stored: Stored, export: Export, out: TextIO) -> None:
    shared = Shareable(stored, keep_secrets=export.keep_secrets)
    if export.format == "junit":
        from hpcconsole.reports.junit import write_junit

        write_junit(shared, export.all_attempts, out)
    elif export.format == "html":
        from hpcconsole.reports.html import write_html

        write_html(shared, out)
    elif export.format == "json":
        tables.write_json(shared, export.table, export.all_attempts, out)
    else:
        tables.write_csv(shared, export.table, export.all_attempts, out)


def save(stored: Stored, export: Export, path: Path) -> None:
    """An export that fails leaves the file that was there before."""
    special = _is_special(path)
    target = path if special else path.resolve()
    draft = target if special else target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        with open(draft, "w", encoding="utf-8", newline="", opener=paths.private) as out:
            write(stored, export, out)
        if not special:
            draft.replace(target)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror or describe(error)}.") from None
    finally:
        if not special:
            with suppress(OSError):
                draft.unlink()


def _is_special(path: Path) -> bool:
    """Such as /dev/stdout."""
    return path.exists() and not path.is_file()
