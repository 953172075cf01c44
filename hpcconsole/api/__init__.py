"""All that a front can do: a `Client` plans and finds runs, and a `RunHandle` acts on one."""

from typing import TYPE_CHECKING, Any

from hpcconsole.api.client import Client
from hpcconsole.api.user import User

if TYPE_CHECKING:
    from hpcconsole.api.handle import RunHandle

__all__ = ["Client", "RunHandle", "User"]


def __getattr__(name: str) -> Any:
    """`RunHandle` brings in the engine, which `--help` and the console's first frame can spare."""
    if name == "RunHandle":
        from hpcconsole.api.handle import RunHandle

        return RunHandle
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
