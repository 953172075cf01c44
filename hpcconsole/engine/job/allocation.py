"""The script of an allocation, and the requests that the driver sends it."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from shlex import quote

from hpcconsole.backends.model import Request
from hpcconsole.backends.steps import Steps

PATIENCE = 30
"""Seconds after which an allocation with no step and no word from a driver ends by itself."""
STAY = "hc_stay"
"""Says that a driver is there, and asks how things stand."""
END = "hc_end"


def folder(token: str) -> str:
    """Within the run's."""
    return f"jobs/{token}.d"


def write(steps: Steps, request: Request, remote: str, token: str) -> str:
    lines = [
        "#!/bin/bash -p",
        *steps.directives(request),
        f"hc_run={quote(remote)} hc_token={token} hc_patience={PATIENCE}",
        f"hc_folder=$hc_run/{folder(token)}",
        f"hc_nodes=({shlex.join(request.hosts)})",
        steps.functions(),
        Path(__file__).with_suffix(".sh").read_text(),
        "hc_main\n",
    ]
    return "\n".join(lines)


def step_request(token: str, hosts: Sequence[str], arguments: Sequence[str]) -> str:
    """It may be sent again: the step starts once, and its end is told anew."""
    return shlex.join(["hc_step", token, ",".join(hosts), *arguments])
