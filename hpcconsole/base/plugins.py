"""The backends and readers that there are: our own, and those of other installed packages.

They are named here as text, so that each is imported only when it is used. Other packages are
looked through, which takes tens of milliseconds, only for a name that is not one of ours.
"""

from __future__ import annotations

import importlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import either, one_line


class Entry(NamedTuple):
    target: str
    """`module:Class`, as in an entry point."""
    package: str


@dataclass(repr=False, eq=False)
class Registry:
    kind: str
    group: str
    """The entry point group."""
    interface: str
    """The class that each must subclass."""
    attributes: tuple[str, ...]
    """The class attributes that each must set."""
    built_in: dict[str, str]

    @cached_property
    def outside(self) -> dict[str, Entry]:
        from importlib.metadata import distributions

        found: dict[str, Entry] = {}
        for package in distributions():
            with suppress(Exception):  # one package's damaged metadata must not hide the others
                for point in package.entry_points.select(group=self.group):
                    found.setdefault(point.name.lower(), Entry(point.value, package.name))
        return {name: found[name] for name in sorted(found) if name not in self.built_in}

    def check(self, name: str) -> None:
        """Raises ValueError for an unknown name. It imports no backend or reader."""
        if name not in self.built_in and name not in self.outside:
            names = either(map(repr, [*self.built_in, *self.outside]))
            raise ValueError(f"should be {names}, not {name!r:.60}")

    def load(self, name: str) -> Any:
        """The class of that name. Raises BadInput if it is unknown, or its package is broken."""
        if name in self.built_in:
            return _imported(self.built_in[name])
        if name not in self.outside:
            names = ", ".join([*self.built_in, *self.outside])
            raise BadInput(
                f"No installed package has the {self.kind} '{name}'. There are: {names}."
            )
        entry = self.outside[name]
        try:
            found = _imported(entry.target)
            self._check_class(found)
        except (Exception, SystemExit) as error:
            raise BadInput(
                f"The {self.kind} '{name}' of the package {entry.package} is broken: "
                f"{type(error).__name__}: {one_line(str(error), 300)}. Upgrade or uninstall it."
            ) from error
        return found

    def _check_class(self, found: Any) -> None:
        if _imported(self.interface) not in getattr(found, "__mro__", ()):
            raise TypeError(f"it is no subclass of {self.interface.replace(':', '.')}")
        missing = [name for name in self.attributes if not hasattr(found, name)]
        missing += sorted(found.__abstractmethods__)
        if missing:
            raise TypeError(f"it lacks {', '.join(missing)}")


def _imported(target: str) -> Any:
    module, _, name = target.partition(":")
    return getattr(importlib.import_module(module.strip()), name.strip())


BACKENDS = Registry(
    kind="backend",
    group="hpcconsole.backends",
    interface="hpcconsole.backends.base:Backend",
    attributes=("name", "job_environment"),
    built_in={  # in the order of detection: Slurm first, since it ships qsub look-alikes
        "slurm": "hpcconsole.backends.slurm.backend:Slurm",
        "pbs": "hpcconsole.backends.pbs.backend:Pbs",
        "local": "hpcconsole.backends.local:Local",
    },
)

READERS = Registry(
    kind="reader",
    group="hpcconsole.readers",
    interface="hpcconsole.readers.base:Reader",
    attributes=("signature",),
    built_in={
        "osu": "hpcconsole.readers.osu.reader:OsuReader",
        "hpl": "hpcconsole.readers.programs.hpl:Hpl",
        "hpcg": "hpcconsole.readers.programs.hpcg:Hpcg",
        "stream": "hpcconsole.readers.programs.stream:Stream",
        "ior": "hpcconsole.readers.programs.ior:Ior",
        "mdtest": "hpcconsole.readers.programs.mdtest:Mdtest",
        "fio": "hpcconsole.readers.programs.fio:Fio",
        "imb": "hpcconsole.readers.programs.imb:Imb",
        "iperf3": "hpcconsole.readers.programs.iperf3:Iperf3",
        "stress": "hpcconsole.readers.programs.stress:Stress",
        "babelstream": "hpcconsole.readers.programs.babelstream:BabelStream",
        "nccl": "hpcconsole.readers.programs.nccl:Nccl",
        "perftest": "hpcconsole.readers.programs.perftest:Perftest",
        "gpu-burn": "hpcconsole.readers.programs.gpu_burn:GpuBurn",
        "nvbandwidth": "hpcconsole.readers.programs.nvbandwidth:Nvbandwidth",
        "dcgmi": "hpcconsole.readers.programs.dcgmi:Dcgmi",
    },
)
