"""Copies of stored values with some parts exchanged, whatever their types.

It goes by the values themselves, so a field that is added to an event is never missed.
"""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from msgspec import Struct, structs

T = TypeVar("T")
_SCALARS = frozenset({int, float, bool, str, type(None)})


class Rewriter:
    def __init__(
        self, rules: Mapping[type, Callable[[Any], Any]], kept_fields: Collection[str] = ()
    ) -> None:
        """A rule replaces each value of exactly its type. `kept_fields` are passed over."""
        self._rules = rules
        self._kept_fields = frozenset(kept_fields)
        self._unchanging = _SCALARS.difference(rules)
        self._walkers: dict[type, Callable[[Any], Any]] = {}

    def __call__(self, value: T) -> T:
        kind = type(value)
        rewritten: T = (self._rules.get(kind) or self._walkers.get(kind) or self.inside)(value)
        return rewritten

    def inside(self, value: Any) -> Any:
        """Rewrites its parts. A rule can call this for those that it does not handle."""
        kind = type(value)
        if kind not in self._walkers:
            self._walkers[kind] = self._walker_for(kind)
        return self._walkers[kind](value)

    def _walker_for(self, kind: Any) -> Callable[[Any], Any]:
        if issubclass(kind, Struct):
            return self._by_fields(kind.__struct_fields__, structs.replace)
        if hasattr(kind, "_fields"):
            return self._by_fields(kind._fields, kind._replace)
        if hasattr(kind, "__dataclass_fields__"):
            return self._by_fields(kind.__dataclass_fields__, dataclasses.replace)
        if issubclass(kind, dict):
            return lambda value: {self(key): self(item) for key, item in value.items()}
        if issubclass(kind, list | tuple | set | frozenset):
            return self._items
        return lambda value: value

    def _items(self, items: Any) -> Any:
        if self._unchanging.issuperset(map(type, items)):
            return items  # most of a run is lists of numbers
        return type(items)(map(self, items))

    def _by_fields(
        self, fields: Collection[str], replace: Callable[..., Any]
    ) -> Callable[[Any], Any]:
        names = [name for name in fields if name not in self._kept_fields]
        unchanging = self._unchanging

        def walk(value: Any) -> Any:
            changed = {}
            for name in names:
                field = getattr(value, name)
                if field and type(field) not in unchanging and (new := self(field)) is not field:
                    changed[name] = new
            return replace(value, **changed) if changed else value

        return walk
