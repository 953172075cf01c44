"""Reads the TOML files that users write, and explains what is wrong with them."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpcconsole.base.errors import BadInput, describe, did_you_mean

if TYPE_CHECKING:
    from pydantic import ValidationError

Table = dict[str, Any]
MAX_BYTES = 16 << 20


def read(path: Path) -> Table:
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


def explain(error: ValidationError, where: str, keys: Iterable[str]) -> str:
    """A line for each fault: where it is, what is wrong and the likely mend."""
    lines = []
    for fault in error.errors()[:10]:
        path = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])
        match fault["type"]:
            case "extra_forbidden":
                key = str(fault["loc"][-1])
                known = set(keys)
                mend = " It belongs in another table." if key in known else did_you_mean(key, known)
                message = f"unknown key.{mend}"
            case "missing":
                message = "this key is required."
            case "value_error":
                message = fault["msg"].removeprefix("Value error, ")
                message += "." * (not message.endswith("?"))
            case "model_type" | "dict_type":
                message = f"should be a table, as in {{ key = value }}, not {fault['input']!r:.60}."
            case _:
                message = f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r:.60}."
        lines.append(f"{where}{path}: {message}")
    return "\n".join(lines)
