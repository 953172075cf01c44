"""Where a run's journals begin. A burn-in deletes those of its earlier rounds."""

import contextlib
import re
from pathlib import Path

from hpcconsole.base import paths

_FILE = "first-journal"
_BEGINS_A_ROUND = re.compile(rb'{"e": ?"round",')


def first(folder: Path) -> int:
    """If the file is lost or damaged, the journals themselves tell."""
    with contextlib.suppress(OSError, ValueError):
        return int((folder / _FILE).read_bytes())
    with contextlib.suppress(OSError):
        if not (folder / "journal-1.jsonl").exists():
            return _first_with_a_round(folder)
    return 1


def _first_with_a_round(folder: Path) -> int:
    names = (path.stem.removeprefix("journal-") for path in folder.glob("journal-*.jsonl"))
    for tenure in sorted(map(int, filter(str.isdecimal, names))):
        with open(folder / f"journal-{tenure}.jsonl", "rb") as file:
            if any(_BEGINS_A_ROUND.match(line) for line in file):
                return tenure
    return 1


def set_first(folder: Path, tenure: int) -> None:
    paths.write_whole(folder / _FILE, b"%d\n" % tenure)
