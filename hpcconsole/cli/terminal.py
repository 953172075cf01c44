"""Printing and asking. Everything printed passes the sanitiser."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from hpcconsole.api import User
from hpcconsole.base.text import clean, decode, one_line

_COLOURS = {"passed": 32, "ok": 32, "failed": 31, "error": 31, "skipped": 33, "cancelled": 33}


def say(text: str = "") -> None:
    print(clean(text))


def warn(text: str) -> None:
    print(clean(text), file=sys.stderr, flush=True)


def say_raw(data: bytes) -> None:
    """Byte for byte into a file or a pipe, but only as harmless text onto a terminal."""
    if sys.stdout.isatty():
        sys.stdout.write(clean(decode(data)))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    sys.stdout.flush()


def colourful() -> bool:
    return (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def say_status(status: str, text: str) -> None:
    word = f"{status:<9}"
    print(f"{_coloured(status, word) if colourful() else word} {clean(text)}")


def say_statuses(lines: str) -> None:
    """Prints many lines that are clean already, and that each begin with a padded status."""
    if colourful():
        lines = f"\n{lines}"
        for status in _COLOURS:
            word = f"{status:<9}"
            lines = lines.replace(f"\n{word}", f"\n{_coloured(status, word)}")
        lines = lines[1:]
    sys.stdout.write(lines)


def _coloured(status: str, word: str) -> str:
    return f"\x1b[{_COLOURS[status]}m{word}\x1b[0m" if status in _COLOURS else word


def say_table(rows: Sequence[Sequence[str]], most: int = 48) -> None:
    """Aligned, but never cut: a wide cell only pushes its own row."""
    widths = [min(most, max(map(len, column))) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:<{width}}}" for width in widths)
    sys.stdout.writelines(one_line(layout.format(*row).rstrip(), 10**6) + "\n" for row in rows)


def say_json(document: Any) -> None:
    print(json.dumps(document, indent=1))


def say_json_list(items: Iterable[Any]) -> None:
    """An item a line: indenting would take the encoder off its fast path."""
    print("[" + ",".join(f"\n{json.dumps(item)}" for item in items) + "\n]")


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask(question: str, *, secret: bool = False) -> str | None:
    import getpass

    try:
        if secret:
            return getpass.getpass(f"{clean(question).rstrip()} ")
        print(f"{clean(question).rstrip()} ", end="", file=sys.stderr, flush=True)
        return input()
    except EOFError:
        return None


def notify(text: str) -> None:
    if text:
        warn(text)


def confirm(question: str) -> bool:
    return can_ask() and (ask(f"{question} [y/N]") or "").strip().lower() in ("y", "yes")


def user() -> User:
    """Whoever is at this terminal."""
    here = User(present=can_ask())
    here.ask, here.confirm, here.notify, here.warn = ask, confirm, notify, warn
    return here
