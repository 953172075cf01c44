"""How the API reaches the person at a front."""

from collections.abc import Callable
from typing import Protocol

from hpcconsole.base.errors import BadInput


class Ask(Protocol):
    def __call__(self, question: str, *, secret: bool) -> str | None: ...


class Declined(BadInput):
    """The user said no."""


class User:
    """A front replaces these calls. As it is made, nobody is there, and every answer is no.

    They are called on whichever thread called the API.
    """

    def __init__(self, *, present: bool = False) -> None:
        self.present = present
        self.ask: Ask = lambda question, *, secret: None
        self.confirm: Callable[[str], bool] = lambda question: False
        self.notify: Callable[[str], None] = lambda text: None
        """Shows what a login is waiting for. An empty text says that the wait is over."""
        self.warn: Callable[[str], None] = lambda text: None

    def require_consent(self, changes: list[str]) -> None:
        """Returns only if the user agrees to what admin tests would change."""
        if not changes:
            return
        listed = "".join(f"\n- {change}" for change in changes)
        question = f"These tests change the cluster while they run:{listed}\nGo ahead?"
        if not self.present:
            raise BadInput(f"{question} Pass --allow-admin to say yes.")
        if not self.confirm(question):
            raise Declined("Not run.")
