"""The value types of test files, with the spellings that each accepts."""

import datetime
import re
import shlex
from functools import cache
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from hpcconsole.base.pattern import compiled
from hpcconsole.base.units import parse_duration, parse_size

_BASHS_OWN = re.compile(
    r"_|BASH\w*|SHELLOPTS|SHLVL|E?UID|PPID|IFS|(OLD)?PWD|OPTIND|PIPESTATUS|FUNC(NAME|NEST)|LINENO"
)


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    @cache
    def empty(cls) -> Self:
        """With every default. One will do for all, and making it is a third of checking a test."""
        return cls.model_construct()


def as_text(value: Any) -> Any:
    """A TOML scalar as the text that a shell would see."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float | datetime.date | datetime.time):
        return str(value)
    return value


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _text(value: str) -> str:
    if "\0" in value:
        raise ValueError("cannot hold a NUL character")
    if len(value.encode(errors="replace")) > 100_000:  # Linux takes 128 KiB in one argument
        raise ValueError("longer than the limit of 100,000 bytes; move it to one of `files`")
    return value


def _line(value: str) -> str:
    if not value.isprintable():
        raise ValueError("should be one line, without control characters")
    return value.strip()


def _pattern(value: str) -> str:
    compiled(value)
    return value


def _own_file(name: str) -> str:
    """One from elsewhere could be left over from an earlier run, and pass for this one's."""
    if name.startswith(("/", "~")) or ".." in name.split("/"):
        raise ValueError("should be inside the case's directory; have the command copy it there")
    return name


def variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f"'{name}' cannot name a variable; use letters, digits and _")
    if name.startswith(("hc_", "HC_")):
        raise ValueError("names that start with hc_ or HC_ belong to hpcconsole")
    return name


def settable(name: str) -> None:
    """Refuses a name whose value could not reach the command. Stored runs may still hold one."""
    if _BASHS_OWN.fullmatch(name):
        raise ValueError(f"bash keeps the variable {name} for itself; pick another name")
    if re.fullmatch("HPCCONSOLE_(CASE|ATTEMPT|RUN|SCHEDULER|NODES|JOB_START|ARTIFACT)", name):
        raise ValueError(f"hpcconsole sets {name} itself; pick another name")


def _seconds(value: Any) -> int:
    seconds = parse_duration(str(value))
    if seconds < 1:
        raise ValueError("should be at least 1s")
    return seconds


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def schema(*types: str) -> WithJsonSchema:
    return WithJsonSchema({"type": list(types)})


Text = Annotated[
    str, BeforeValidator(as_text), AfterValidator(_text), schema("string", "number", "boolean")
]
Line = Annotated[str, BeforeValidator(as_text), AfterValidator(_line), schema("string", "number")]
OwnFile = Annotated[Line, AfterValidator(_own_file), schema("string")]
Lines = Annotated[tuple[Line, ...], BeforeValidator(listed), schema("string", "array")]
Words = Annotated[tuple[Line, ...], BeforeValidator(_words), schema("string", "array")]
Pattern = Annotated[str, AfterValidator(_pattern)]
Patterns = Annotated[tuple[Pattern, ...], BeforeValidator(listed), schema("string", "array")]
Variable = Annotated[str, AfterValidator(variable)]
# The schemas allow text, since any value can be written "${name}".
Count = Annotated[int, Field(ge=1, le=100_000_000), schema("integer", "string")]
Whole = Annotated[int, Field(ge=0), schema("integer", "string")]
Number = Annotated[float, Field(allow_inf_nan=False), schema("number", "string")]
Flag = Annotated[bool, schema("boolean", "string")]
Seconds = Annotated[int, BeforeValidator(_seconds), schema("string")]
Memory = Annotated[int, BeforeValidator(lambda v: parse_size(str(v))), schema("string")]
Bytes = Annotated[
    int,
    BeforeValidator(lambda v: parse_size(str(v), bare_is_bytes=True)),
    schema("integer", "string"),
]
