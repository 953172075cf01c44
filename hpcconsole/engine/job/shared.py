"""The bash that jobs share. It goes to the cluster once a run, not once a job.

`runner/` is the code of the job's own shell. `user/` is only text to it, which it hands to the
shells that it starts for the setup and for each case. Nothing of the user's runs in the runner.
"""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from hpcconsole.backends.environment import PROFILES
from hpcconsole.catalog.spec import Spec

_RUNNER_FILES = (
    "environment",
    "clock",
    "cases",
    "folders",
    "records",
    "setup",
    "prelude",
    "process",
    "meet",
    "counters",
    "starting",
    "ending",
    "main",
)
_BUILD_FILES = ("build", "build_making", "build_time")
_STARTUP_FILE = '[[ ! -r $hc_startup_file ]] || builtin source "$hc_startup_file"\n'


class Runner(NamedTuple):
    name: str
    text: str


def runner_for(job_environment: str, specs: Sequence[Spec]) -> Runner:
    """Each case's shell has to read the helpers, so only those in use go in."""
    programs = [program for spec in specs for program in spec.programs]
    has_cleanup = any(spec.cleanup or spec.admin for spec in specs)
    shell_texts = [program.command for program in programs] + [spec.cleanup for spec in specs]
    used = {
        "helpers": True,
        "case": True,
        "build": any(spec.build for spec in specs),
        "modules": any(each.modules for each in (*specs, *programs)),
        "state": has_cleanup,
        "cleanup": has_cleanup,
        "osu": any(program.osu for program in programs),
        "container": any(program.container for program in [*programs, *specs]),
        "wrapper": any(program.wrapper or program.core_dumps for program in programs),
        "logwatch": any(spec.files for spec in specs) or any("log_" in t for t in shell_texts),
    }
    return _assemble(job_environment, tuple(name for name, wanted in used.items() if wanted))


@cache
def _assemble(job_environment: str, helpers: tuple[str, ...]) -> Runner:
    case_shell = "".join(_source("user", name) for name in helpers)
    setup_shell = _source("user", "state") + _STARTUP_FILE + PROFILES + _source("user", "setup")
    runner_files = (*_RUNNER_FILES, *(_BUILD_FILES if "build" in helpers else ()))
    text = "\n".join(
        [
            job_environment,
            *(_source("runner", name) for name in runner_files),
            f"hc_case_shell={quote(case_shell)}",
            f"hc_setup_shell={quote(setup_shell)}\n",
        ]
    )
    return Runner(f"files/runner-{hashlib.sha256(text.encode()).hexdigest()[:12]}.sh", text)


def _source(folder: str, name: str) -> str:
    return (Path(__file__).parent / folder / f"{name}.sh").read_text()
