"""Copies of stored values with some parts exchanged, whatever their types.

It goes by the values themselves, so a field that is added to an event is never missed.
"""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from msgspec import Struct, structs

T = TypeVar("T")
_NUMBERS = frozenset({int, float})


class Rewriter:
    def __init__(
        self, rules: Mapping[type, Callable[[Any], Any]], kept_fields: Collection[str] = ()
    ) -> None:
        """A rule replaces each value of exactly its type. `kept_fields` are passed over."""
        self._rules = rules
        self._kept_fields = frozenset(kept_fields)

    def __call__(self, value: T) -> T:
        rule = self._rules.get(type(value))
        rewritten: T = rule(value) if rule else self.inside(value)
        return rewritten

    def inside(self, value: Any) -> Any:
        """Rewrites its parts. A rule can call this for those that it does not handle."""
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Struct):
            return structs.replace(value, **self._fields(value, value.__struct_fields__))
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if hasattr(value, "_fields"):
            return value._replace(**self._fields(value, value._fields))
        if isinstance(value, list) and _NUMBERS.issuperset(map(type, value)):
            return value  # most of a run is such lists
        if isinstance(value, list | tuple | set | frozenset):
            return type(value)(map(self, value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [field.name for field in dataclasses.fields(value)]
            return dataclasses.replace(value, **self._fields(value, names))
        return value

    def _fields(self, value: object, names: Collection[str]) -> dict[str, Any]:
        return {
            name: self(field)
            for name in names
            if (field := getattr(value, name)) and name not in self._kept_fields
        }
