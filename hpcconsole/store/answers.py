"""What commands ask of a whole run, kept in its cache so that asking again loads no run."""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, get_type_hints

from hpcconsole.store.cache import CHECKPOINT, Cache, Miss

if TYPE_CHECKING:
    from hpcconsole.store.folders import Stored

T = TypeVar("T")
Question = Callable[..., T]


def is_at_rest(folder: Path) -> bool:
    """True if the cache shows that the run has ended, and nothing more has been asked of it."""
    with contextlib.suppress(Miss), Cache(folder).reading(CHECKPOINT):
        return not any(folder.glob("requests/*"))
    return False


def recall(folder: Path, opened: Callable[[], Stored], question: Question[T], *args: object) -> T:
    """`question(run, *args)`. The run is `opened` only if the cache does not have the answer.

    `question` is a function of a module, and looks at nothing but its arguments: not at labels,
    logs, other runs, the clock or the terminal. Its answer is read back as its annotated type.
    """
    files = Cache(folder)
    key = f"{question.__module__}.{question.__name__}{args!r}"
    name = f"{question.__name__}-{zlib.crc32(key.encode()):08x}"
    with contextlib.suppress(Miss), files.reading(name, key) as parts:
        # A module that is to load quickly imports Run for the type checker alone.
        answer: T = parts.read(0, get_type_hints(question, localns={"Run": object})["return"])
        return answer
    stored = opened()
    answer = question(stored.run, *args)
    if stored.belongs_in(files):
        files.write(name, [answer], key)
    return answer
