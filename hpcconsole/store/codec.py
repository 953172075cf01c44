"""Events and side files as JSON, and back.

The format is Python's JSON, which also has NaN, Infinity, and escapes for bytes that are no UTF-8.
msgspec keeps to the standard: it would write NaN as null, and refuses to read any of these.
"""

from __future__ import annotations

import json
from functools import cache
from typing import TYPE_CHECKING, Annotated, TypeVar

import msgspec

if TYPE_CHECKING:
    from hpcconsole.store.events import Event


Moment = Annotated[float, msgspec.Meta(ge=0, lt=1e11)]
"""Seconds since the epoch, within what can be shown as a date."""
T = TypeVar("T")
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def encode(value: object) -> bytes:
    try:
        encoded = msgspec.json.encode(value)
        if b"null" not in encoded:  # which may stand for NaN
            return encoded
    except UnicodeEncodeError:
        pass
    return _ENCODER.encode(msgspec.to_builtins(value)).encode()


def decode(line: bytes) -> Event:
    """Raises ValueError for anything that is not a whole event."""
    try:
        return _decoder().decode(line)
    except (ValueError, RecursionError):
        event: Event = msgspec.convert(parse(line), _decoder().type)
        return event


def decode_as(data: bytes, shape: type[T]) -> T:
    """Raises ValueError for anything that is not of that shape."""
    try:
        return msgspec.json.decode(data, type=shape)
    except (ValueError, RecursionError):
        return msgspec.convert(parse(data), shape)


def parse(data: bytes) -> object:
    try:
        return json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


@cache
def _decoder() -> msgspec.json.Decoder[Event]:
    """Built at first use, so that a command that replays no run does not pay for it."""
    from hpcconsole.store.events import Event

    return msgspec.json.Decoder(Event)
