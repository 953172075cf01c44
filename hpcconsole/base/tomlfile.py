"""Reads the TOML files that users write, and explains what is wrong with them."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpcconsole.base.errors import BadInput, describe, did_you_mean

if TYPE_CHECKING:
    from pydantic import ValidationError
    from pydantic_core import ErrorDetails

Table = dict[str, Any]
MAX_BYTES = 16 << 20


def read(path: Path) -> Table:
    import tomllib  # not before now: most commands on stored runs read no TOML

    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB.")
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise BadInput(describe(error)) from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not UTF-8 text. Save it with the UTF-8 encoding.") from None
    except RecursionError:
        raise BadInput(f"{path}: nested too deeply.") from None
    except ValueError as error:
        raise BadInput(f"{path}: not valid TOML: {error}.{_toml_mend(str(error))}") from None


def _toml_mend(message: str) -> str:
    if "Unescaped" in message or "escape" in message:
        return " Put text with backslashes in 'single quotes'."
    if "Cannot declare" in message or "Cannot overwrite" in message:
        return " A file can have each [heading] once, and each key once under it."
    if "Invalid value" in message or "Expected newline" in message or "Unclosed" in message:
        return ' Text needs straight quotes, as in time = "5m"; true and false are lower case.'
    return ""


def fold_keys(table: Table) -> Table:
    """`CPUs-per-task` means `cpus_per_task`."""
    folded: Table = {}
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if name in folded:
            raise ValueError(f"'{name}' is given twice, in different spellings")
        folded[name] = value
    return folded


def explain(error: ValidationError, keys: Iterable[str]) -> list[tuple[tuple[str | int, ...], str]]:
    """Each fault's path, with what is wrong and the likely mend."""
    known = set(keys)
    return [(fault["loc"], _message(fault, known)) for fault in error.errors()]


def dotted(path: Iterable[str | int]) -> str:
    """To follow a table's name."""
    return "".join(map(_path_part, path))


def _path_part(part: int | str) -> str:
    """People count a list's items from 1."""
    return f"[{part + 1}]" if isinstance(part, int) else f".{part}"


def _message(fault: ErrorDetails, known_keys: set[str]) -> str:
    match fault["type"]:
        case "extra_forbidden" if fault["loc"][-1] in known_keys:
            return "unknown key. It belongs in another table."
        case "extra_forbidden":
            return f"unknown key.{did_you_mean(str(fault['loc'][-1]), known_keys)}"
        case "missing":
            return "this key is required."
        case "value_error":
            message = str(fault["ctx"]["error"])
            return message if message.endswith("?") else f"{message}."
        case "model_type" | "dict_type":
            return f"should be a table, as in {{ key = value }}, not {fault['input']!r:.60}."
    return f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r:.60}."
