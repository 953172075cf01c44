"""Where a run's journals begin. A burn-in deletes those of its earlier rounds."""

from pathlib import Path

from hpcconsole.base import paths

_FILE = "first-journal"


def first(folder: Path) -> int:
    """If the file is damaged, the journals themselves tell."""
    try:
        return int((folder / _FILE).read_bytes())
    except ValueError:
        numbers = [path.stem.removeprefix("journal-") for path in folder.glob("journal-*.jsonl")]
        return min(map(int, filter(str.isdecimal, numbers)), default=1)
    except OSError:
        return 1


def set_first(folder: Path, tenure: int) -> None:
    paths.write_whole(folder / _FILE, b"%d\n" % tenure)
