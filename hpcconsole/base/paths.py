"""Where hpcconsole keeps things on this machine, and how it writes them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_APP = "hpcconsole"
_ON_MACOS = "/Library/Application Support" if sys.platform == "darwin" else ""


def user_config() -> Path:
    return _first_of([os.environ.get("XDG_CONFIG_HOME", "")], f"~{_ON_MACOS or '/.config'}")


def config_folders() -> list[Path]:
    """Lowest priority first."""
    site = _first_of(os.environ.get("XDG_CONFIG_DIRS", "").split(":"), _ON_MACOS or "/etc/xdg")
    return [site, user_config()]


def user_data() -> Path:
    return _first_of([os.environ.get("XDG_DATA_HOME", "")], f"~{_ON_MACOS or '/.local/share'}")


def _first_of(given: list[str], usual: str) -> Path:
    """Ours in the first absolute folder, as XDG has it. platformdirs takes 10 ms to import."""
    return Path(next(filter(os.path.isabs, given), usual), _APP).expanduser()


def private(path: str, flags: int) -> int:
    """An `opener` for files that only the user can read."""
    return os.open(path, flags, 0o600)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write names no file, or names a draft. This makes the error name `path`."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file so that a reader, or a crash, sees the old content or the new."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with naming(path):
            with open(draft, "xb", opener=private) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
