"""Where hpcconsole keeps things on this machine, and how it writes them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_APP = "hpcconsole"
CONFIG_VARIABLE = "HPCCONSOLE_CONFIG"
CONFIG_NAME = "config.toml"


def user_config() -> Path:
    import platformdirs

    return platformdirs.user_config_path(_APP)


def config_folders() -> list[Path]:
    """Lowest priority first."""
    import platformdirs

    return [platformdirs.site_config_path(_APP), user_config()]


def chosen_config() -> Path | None:
    """The config file that takes the place of the user's, if one does. It may not exist."""
    if not (text := os.environ.get(CONFIG_VARIABLE)):
        return None
    path = Path(os.path.expanduser(text)).absolute()
    return path / CONFIG_NAME if path.is_dir() else path


def config_files(chosen: Path | None = None) -> list[Path]:
    """The site's, and then the given one, the chosen one or the user's."""
    site, user = (folder / CONFIG_NAME for folder in config_folders())
    return [site, chosen or chosen_config() or user]


def user_data() -> Path:
    """The usual case does without platformdirs, whose import is a tenth of a short command."""
    home = os.environ.get("XDG_DATA_HOME", os.path.expanduser("~/.local/share"))
    if sys.platform == "linux" and home.startswith("/") and home == home.strip():
        return Path(home, _APP)
    import platformdirs

    return platformdirs.user_data_path(_APP)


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


def write_whole(path: Path, *chunks: bytes, durable: bool = True) -> None:
    """Replace a file so that a reader sees the old or the new. If `durable`, so does a crash."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with naming(path):
            with open(draft, "xb", opener=private) as file:
                file.writelines(chunks)
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
