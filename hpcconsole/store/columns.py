"""Structs as a list a field. That is quick both ways, and serves whatever fields a class has."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat, starmap
from operator import attrgetter
from types import GenericAlias
from typing import Any, Generic, TypeVar

from msgspec import NODEFAULT, Struct, structs

T = TypeVar("T", bound=Struct)
Table = Sequence[list[Any]]


class Columns(Generic[T]):
    def __init__(self, kind: type[T], *, links: Sequence[str]) -> None:
        """`links` are the fields that point at other objects, which the caller stores by itself."""
        self._kind = kind
        self._fields = structs.fields(kind)
        self._plain = {each.name: each.type for each in self._fields if each.name not in links}
        self.shape: Any = GenericAlias(
            tuple, tuple(GenericAlias(list, each) for each in self._plain.values())
        )
        """The type of what `table` returns."""

    def table(self, objects: Sequence[T]) -> Table:
        return [list(map(attrgetter(name), objects)) for name in self._plain]

    def objects(self, table: Table, **links: Sequence[object]) -> list[T]:
        """A link that is not given gets its default."""
        columns: dict[str, Iterable[object]] = dict(zip(self._plain, table, strict=True))
        columns.update(links)
        in_order = (columns.get(each.name, _defaults(each)) for each in self._fields)
        return list(map(self._kind, *in_order))


def _defaults(field: structs.FieldInfo) -> Iterator[object]:
    if field.default_factory is NODEFAULT:
        return repeat(field.default)
    return starmap(field.default_factory, repeat(()))
