"""A cluster's settings: the site's config, then the user's, then flags."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from hpcconsole.base import paths, tomlfile
from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.base.faults import Faults
from hpcconsole.base.plugins import BACKENDS
from hpcconsole.base.text import either
from hpcconsole.base.tomlfile import Table
from hpcconsole.base.units import parse_duration

if TYPE_CHECKING:
    from hpcconsole.base.redact import Redactor


def _key(default: Any, about: str) -> Any:
    return field(default=default, metadata={"about": about})


@dataclass(frozen=True)
class Settings:
    """Every field that is made with `_key` is a key under [clusters.NAME], and a flag."""

    name: str = ""
    ssh: str = _key("", "an ~/.ssh/config alias or user@host; left out: this machine")
    ssh_config: str = _key("", "an ssh config file to use in place of ~/.ssh/config")
    ssh_pipe: Literal["auto", "paramiko", "openssh"] = _key("auto", "auto, paramiko or openssh")
    scheduler: str = _key("", f"{either(BACKENDS.built_in)}; left out: detected")
    workdir: str = _key("", "a directory that the compute nodes share; left out: ~/.hpcconsole")
    partition: str = _key("", "the partition, or the queue on PBS")
    account: str = _key("", "the account to charge")
    qos: str = _key("", "the quality of service")
    reservation: str = _key("", "the reservation to run in")
    extra_args: tuple[str, ...] = _key((), "more options for sbatch or qsub")
    setup: str = _key("", "shell lines to run before each job, such as 'module load openmpi'")
    launcher: str = _key("", "what starts parallel programs, such as 'srun --mpi=pmix'")
    osu_dir: str = _key("", "where the OSU binaries are, searched recursively")
    container_runtime: Literal["auto", "pyxis", "apptainer"] = _key(
        "auto", "auto, pyxis or apptainer"
    )
    max_jobs: int = _key(1000, "how many jobs of one run may be in the queue at once")
    steps: Literal["auto", "off"] = _key(
        "auto", "auto: sweeps run as steps in a few allocations; off: as a job for each node"
    )
    poll_interval: int = _key(30, "the time between scheduler polls, such as 30s")
    output_wait: int = _key(90, "how long a finished job's files may take to show, such as 90s")
    site: str = ""
    """The scheduler's own name for the cluster that a run went to."""
    from_bundle: bool = False
    """They came with an imported run, so they are only shown. Nothing connects with them."""

    def cluster_name(self, host: str) -> str:
        """What the cluster is shown as and its runs are stored under. `host` is its login node."""
        return self.name or self.ssh or host.partition(".")[0]

    def add_secrets_to(self, redactor: "Redactor") -> None:
        redactor.add_table(asdict(self))
        redactor.add_setup(self.setup)


KEYS = {key.name: str(key.metadata["about"]) for key in fields(Settings) if key.metadata}
_TYPES = {key.name: key.type for key in fields(Settings)}


class NoClusterChosen(BadInput):
    """There are several, and none is the default."""


def own_file() -> Path:
    """The config file that the user edits: that of --config, or else their own."""
    return paths.config_files()[-1]


def load(cluster: str = "", flags: Mapping[str, Any] | None = None) -> Settings:
    """The settings of the named cluster, or else of the default one."""
    default, clusters = read_clusters()
    flags = flags or {}
    if not cluster and "ssh" in flags:
        # Another host is another cluster: the default one's partition and paths do not apply.
        on_that_host = (name for name, each in clusters.items() if each.ssh == flags["ssh"])
        cluster = next(on_that_host, "")
    elif not cluster:
        cluster = default or _only_one(clusters)
    if cluster and cluster not in clusters:
        raise BadInput(
            f"There is no [clusters.{cluster}] in {own_file()}." + did_you_mean(cluster, clusters)
        )
    return with_flags(clusters.get(cluster, Settings()), flags)


def _only_one(clusters: Mapping[str, Settings]) -> str:
    if len(clusters) > 1:
        raise NoClusterChosen(
            f"There are several clusters ({', '.join(clusters)}). "
            f"Pass --cluster NAME, or set default_cluster in {own_file()}."
        )
    return next(iter(clusters), "")


def with_flags(settings: Settings, flags: Mapping[str, Any]) -> Settings:
    faults = Faults()
    values = _checked(dict(flags), "", Path.cwd(), faults)
    faults.refuse()
    return replace(settings, **values)


@contextmanager
def choosing(file: str | None) -> Iterator[None]:
    """Puts --config in the environment, where the processes that we start find it too."""
    before = os.environ.get(paths.CONFIG_VARIABLE)
    if file == "":
        raise BadInput("--config needs a file's name.")
    if file:
        os.environ[paths.CONFIG_VARIABLE] = file
    if chosen := paths.chosen_config():
        os.environ[paths.CONFIG_VARIABLE] = str(chosen)
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(paths.CONFIG_VARIABLE, None)
        else:
            os.environ[paths.CONFIG_VARIABLE] = before


def require_chosen_file() -> None:
    if (chosen := paths.chosen_config()) and not chosen.exists():
        raise BadInput(f"{chosen}: no such file. Check --config and {paths.CONFIG_VARIABLE}.")


def read_clusters(file: Path | None = None) -> tuple[str, dict[str, Settings]]:
    """The default cluster's name, and every configured cluster. `file` is as --config."""
    default = ""
    clusters: dict[str, Settings] = {}
    faults = Faults()
    for path in filter(Path.exists, paths.config_files(file)):
        with faults.noting():
            document = _folded(tomlfile.read(path), str(path))
            default = str(document.pop("default_cluster", default))
            for name, values in _clusters_in(path, document, faults).items():
                clusters[name] = replace(clusters.get(name, Settings(name)), **values)
    faults.refuse()
    return default, clusters


def _clusters_in(path: Path, document: Table, faults: Faults) -> dict[str, Table]:
    tables = document.pop("clusters", {})
    for key in document:
        faults.add(f"{path}: {key}: unknown key.{_mend_stray_key(key)}")
    no_table = f"{path}: clusters: give each cluster a table, as in [clusters.alpha]."
    if not isinstance(tables, dict):
        raise BadInput(no_table)
    clusters = {}
    for name, table in tables.items():
        with faults.noting():
            if not isinstance(table, dict):
                raise BadInput(no_table)
            clusters[name] = _checked(table, f"{path}: clusters.{name}.", path.parent, faults)
    return clusters


def _mend_stray_key(key: str) -> str:
    if key in KEYS:
        return " It belongs under [clusters.NAME]."
    if key == "tests":
        return " Tests go in files of their own, in the folder tests/ beside this one."
    return did_you_mean(key, ["default_cluster", "clusters"])


def _folded(table: Table, where: str) -> Table:
    try:
        return tomlfile.fold_keys(table)
    except ValueError as error:
        raise BadInput(f"{where}: {error}.") from None


def _checked(table: Table, prefix: str, folder: Path, faults: Faults) -> Table:
    """The right values, as Settings has them. `prefix` is where they stand, and empty for flags.

    Without pydantic: importing it would take longer than asking the scheduler for its queue.
    """
    values = {}
    for key, value in _folded(table, prefix.rstrip(".")).items():
        name = prefix + key if prefix else f"--{key.replace('_', '-')}"
        if key not in KEYS:
            faults.add(f"{name}: unknown key.{did_you_mean(key, KEYS)}")
            continue
        try:
            values[key] = _typed(_TYPES[key], _normalised(key, value, folder))
        except ValueError as error:
            faults.add(f"{name}: {error}.")
    return values


def _typed(kind: Any, value: Any) -> Any:
    if kind is int:
        return int(value)
    if get_origin(kind) is tuple:
        if isinstance(value, list | tuple) and all(isinstance(word, str) for word in value):
            return tuple(value)
        raise ValueError(f"should be a list of texts, not {value!r:.60}")
    if not isinstance(value, str):
        raise ValueError(f"should be a text in quotes, not {value!r:.60}")
    if (choices := get_args(kind)) and value not in choices:
        raise ValueError(f"should be {either(map(repr, choices))}, not {value!r:.60}")
    return value


def _normalised(key: str, value: Any, folder: Path) -> Any:
    """A value in the one spelling that Settings has. A wrong type is left for `_typed` to name."""
    if key == "steps":
        word = str(value).strip().lower()
        return {"true": "auto", "on": "auto", "false": "off"}.get(word, word)
    if key == "setup":
        return "\n".join(map(str, value)) if isinstance(value, list) else value
    words = value if isinstance(value, list) else [value]
    if any(re.search(r"[\x00-\x1f]", str(word)) for word in words):
        raise ValueError("should be one line, without control characters")
    if key in ("poll_interval", "output_wait"):
        return max(1, parse_duration(str(value)))
    if key == "max_jobs" and not (str(value).isdecimal() and int(value) >= 1):
        raise ValueError("should be a whole number, 1 or more")
    if key in ("account", "partition", "qos", "reservation") and isinstance(value, int):
        return str(value)
    return _normalised_text(key, value, folder) if isinstance(value, str) else value


def _normalised_text(key: str, value: str, folder: Path) -> str | list[str]:
    match key:
        case "scheduler" if name := value.strip().lower():
            BACKENDS.check(name)
            return name
        case "ssh_pipe" | "container_runtime":
            return value.strip().lower()
        case "extra_args":
            return shlex.split(value)
        case "launcher":
            shlex.split(value)  # only to refuse an open quote
        case "ssh" if value.startswith("-") or " " in value.strip():
            raise ValueError("should be an alias or user@host; put ssh's options in ~/.ssh/config")
        case "ssh_config" if value:
            return str(folder / Path(value).expanduser())
        case "workdir" if "\\" in value:
            raise ValueError("cannot hold a backslash, which schedulers drop from paths")
    return value.strip()
