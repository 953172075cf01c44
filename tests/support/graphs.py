"""A run as plain data, for comparing two of them field by field, whatever fields there are."""

from collections import deque

from msgspec import Struct


def flattened(root):
    """The fields of each object that it reaches. One that is known by identity gets a number.

    0 is not 0.0, since an export would show it: give a stored float a float for its default.
    """
    numbers, waiting, found = {id(root): 0}, deque([root]), []

    def fields(item):
        return {
            name: plain(getattr(item, name)) for name in item.__struct_fields__ if name[0] != "_"
        }

    def plain(item):
        if isinstance(item, Struct) and type(item).__struct_config__.eq:
            return type(item), fields(item)
        if isinstance(item, Struct):
            if id(item) not in numbers:
                numbers[id(item)] = len(numbers)
                waiting.append(item)
            return type(item), numbers[id(item)]
        if isinstance(item, dict):
            return type(item), [(plain(key), plain(value)) for key, value in item.items()]
        if isinstance(item, list | tuple):
            return (type(item) if item else "empty"), list(map(plain, item))
        return item if isinstance(item, set | frozenset) else repr(item)

    while waiting:
        found.append(fields(waiting.popleft()))
    return found
