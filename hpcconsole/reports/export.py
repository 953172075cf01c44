"""One way in to every export format."""

import io
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple, TextIO, cast

from hpcconsole.base.errors import BadInput
from hpcconsole.reports import tables
from hpcconsole.reports.saving import is_special, saving
from hpcconsole.reports.shareable import Shareable
from hpcconsole.store.folders import Stored
from hpcconsole.store.state import Run

SUFFIXES = {"csv": ".csv", "json": ".json", "junit": ".xml", "html": ".html", "bundle": ".zip"}
_FORMATS = {suffix: name for name, suffix in SUFFIXES.items()}
_FORMATS |= {".htm": "html", ".junit": "junit", ".bundle": "bundle"}
_PLAIN_TEXT = (".txt", ".out", ".log", ".dat", ".tmp")
# Whatever --format says, the program that opens such a file could not read it.
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".eps", ".ps", ".pdf")
_DOCUMENTS = (".xls", ".xlsx", ".ods", ".doc", ".docx", ".odt", ".pptx", ".parquet")
_ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst")


class Export(NamedTuple):
    format: str = "csv"
    table: str = "results"
    all_attempts: bool = False
    keep_secrets: bool = False
    params: bool = False

    def check(self) -> None:
        has_cases = self.format in ("csv", "json") and self.table in ("results", "metrics")
        if self.params and not has_cases:
            raise BadInput(
                "--params adds columns to the tables results and metrics, as CSV or JSON."
            )


def format_for(path: Path, asked: str = "") -> str:
    """The format that was asked for, or else the one that the file's ending stands for."""
    suffix = path.suffix.lower()
    if suffix in _PICTURES:
        raise _cannot_write(path, "`plot -o` writes pictures, and a browser prints HTML to PDF.")
    is_bundle = (asked or _FORMATS.get(suffix)) == "bundle"
    if suffix in _DOCUMENTS or (suffix in _ARCHIVES and not is_bundle):
        raise _cannot_write(path, "A bundle is a .zip." if suffix in _ARCHIVES else "")
    if asked:
        return asked
    if suffix in _FORMATS:
        return _FORMATS[suffix]
    names_a_format = suffix[1:2].isalpha()  # unlike no ending at all, or that of results.2027
    if suffix in _PLAIN_TEXT or not names_a_format or is_special(path):
        return "csv"
    raise _cannot_write(path, "Or pass --format.")


def _cannot_write(path: Path, mend: str) -> BadInput:
    text = f"This export cannot be a {path.suffix} file. Use .csv, .json, .xml or .html. {mend}"
    return BadInput(text.strip())


def why_empty(run: Run, table: str) -> str:
    """If the run is not of the kind that has that table. Else nothing."""
    if table in ("nodes", "findings") and not run.hardware:
        return f"Run {run.id} is no sweep, so it has no {table} to list."
    if table in ("rounds", "drift", "trend") and not run.burn_in:
        return f"Run {run.id} is no burn-in. Run it with --repeat or --duration."
    if table == "facts" and not run.sheets:
        return f"No test of run {run.id} has read facts."
    return ""


def write(stored: Stored, export: Export, out: TextIO) -> None:
    shared = Shareable(stored, keep_secrets=export.keep_secrets)
    attempts = tables.exported_attempts(stored.run, all_attempts=export.all_attempts)
    if export.format == "junit":
        from hpcconsole.reports.junit import write_junit

        write_junit(shared, attempts, out)
    elif export.format == "html":
        from hpcconsole.reports.page.render import write_html

        write_html(shared, out)
    elif export.format == "json":
        tables.write_json(shared, export.table, attempts, out, params=export.params)
    else:
        tables.write_csv(shared, export.table, attempts, out, params=export.params)


def write_bytes(stored: Stored, export: Export, out: IO[bytes]) -> None:
    if export.format == "bundle":
        from hpcconsole.reports.bundle import write_bundle

        write_bundle(stored, out, keep_secrets=export.keep_secrets)
        return
    text = io.TextIOWrapper(cast(BinaryIO, out), encoding="utf-8", errors="replace", newline="")
    write(stored, export, text)
    text.detach()


def save(stored: Stored, export: Export, path: Path) -> None:
    with saving(path) as out:
        write_bytes(stored, export, out)
