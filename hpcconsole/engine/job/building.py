"""What a job's script tells `runner/build.sh` about a test's `build`."""

import hashlib
import json
import shlex
from collections import defaultdict
from collections.abc import Collection
from shlex import quote

from hpcconsole.backends.base import Backend
from hpcconsole.backends.model import Node
from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.catalog import build_inputs
from hpcconsole.catalog.resources import Resources
from hpcconsole.catalog.spec import Spec
from hpcconsole.diagnosis.hardware import Hardware, like_hardware
from hpcconsole.engine.plan import Planner
from hpcconsole.engine.sweep import described
from hpcconsole.store.model import Attempt, Step

_TOOLCHAIN = "LOADEDMODULES CC CXX FC CFLAGS CXXFLAGS FFLAGS FCFLAGS CPPFLAGS LDFLAGS"
# These differ from job to job, and make no other program.
_OF_THE_JOB = lazy_regex(
    r"(SLURM|PBS|HPCCONSOLE|HC|hc|BASH|SSH|EPOCH|PMIX?|XDG)\w*|\w+_VISIBLE_DEVICES|HOST(NAME)?|"
    r"(OLD)?PWD|TMP(DIR)?|S?RANDOM|SECONDS|PPID|LINENO|PIPESTATUS|NCPUS|OMP_NUM_THREADS|_"
)


def definition(planner: Planner, backend: Backend, step: Step) -> list[str]:
    """Lines for the step's entry in `hc_define`. None for a test without a build."""
    attempt, settings = step.attempt, planner.run.settings
    spec = planner.specs.of(attempt)
    if not spec.build:
        return []
    read = build_inputs.names_read(spec.build) | set(attempt.definition.build_reads)
    with_setup = read | build_inputs.names_read(settings.setup)  # its functions run in the build
    env = build_inputs.used_env(spec, with_setup)
    watched = {name for name in read if not _OF_THE_JOB.fullmatch(name)}
    one_process = Resources.model_construct(nodes=1, tasks=1)
    container = spec.container
    texts = {
        "hc_build": spec.build,
        "hc_build_time": str(spec.build_time),
        "hc_build_digest": _digest(spec, attempt.definition.files, settings.setup),
        "hc_build_epoch": str(int(_asked_at(planner, attempt) * 1000)),
        "hc_build_image": container.image if container else "",
        "hc_build_mounts": "\n".join(container.mounts) if container else "",
        "hc_build_launcher": backend.launcher((one_process,), settings),
    }
    arrays = {
        "hc_build_env": [f"{name}={value}" for name, value in env.items()],
        "hc_build_params": sorted({*with_setup, "HPCCONSOLE_CHECK"}),
        "hc_build_watched": sorted({*watched, *_TOOLCHAIN.split()}),
        "hc_build_modules": [word for module in spec.modules for word in module.split()],
        "hc_build_programs": () if spec.stages else spec.requires.commands,
        "hc_build_judged": [name for names in spec.files_read for name in names],
    }
    lines = [f"{key}={quote(text)}" for key, text in texts.items()]
    return lines + [f"{key}=({shlex.join(words)})" for key, words in arrays.items()]


def kinds(planner: Planner, steps: Collection[Step], hosts: Collection[str]) -> list[str]:
    """The line that tells the nodes' kinds, as the scheduler sees them. `hosts` narrows them."""
    settings = planner.run.settings
    names = {
        planner.program(step).parts[0].partition or settings.partition
        for step in steps
        if planner.specs.of(step.attempt).build
    }
    if not names:
        return []
    by_kind: dict[str, list[str]] = defaultdict(list)
    for name in sorted(names):
        known = planner.cluster.known_partition(name, settings.reservation)
        hardware = {node.name: _hardware(node) for node in (known[1].nodes if known else ())}
        for node, like in like_hardware(hardware).items():
            if node in hosts or not hosts:
                own = hardware[node]
                gibibytes = round(like.memory / 2**30)  # a lost DIMM needs no build of its own
                by_kind[f"{own.cores} {gibibytes} {own.gpus} {own.gpu}"].append(node)
    words = [word for kind, nodes in by_kind.items() for word in (kind, ",".join(nodes))]
    return [f"hc_build_kinds=({shlex.join(words)})"]


def _asked_at(planner: Planner, attempt: Attempt) -> float:
    """A build that failed before this is tried again. A burn-in's next round asks for no more."""
    return planner.run.created if planner.run.burn_in and attempt.number == 1 else attempt.created


def _hardware(node: Node) -> Hardware:
    seen = described(node)
    return Hardware(cores=seen.cpus, memory=seen.memory, gpus=seen.gpus, gpu=seen.gpu_model)


def _digest(spec: Spec, files: str, setup: str) -> str:
    """Of what shapes the build, and is known before its job runs."""
    container = spec.container.model_dump() if spec.container else None
    sees_gpus = bool(spec.resources.gpus or spec.resources.gres)
    inputs = [spec.build, files, setup, spec.modules, container, sees_gpus]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]
