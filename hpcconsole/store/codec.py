"""Events as JSON, and back.

The format is Python's JSON, which also has NaN, Infinity, and escapes for bytes that are no UTF-8.
msgspec keeps to the standard: it would write NaN as null, and refuses to read any of these.
"""

import json
from functools import cache

import msgspec

from hpcconsole.store.events import Event

_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def encode(events: Event | list[Event]) -> bytes:
    return _ENCODER.encode(msgspec.to_builtins(events)).encode()


def decode(line: bytes) -> Event:
    """Raises ValueError for anything that is not a whole event."""
    try:
        return _decoder().decode(line)
    except ValueError:
        event: Event = msgspec.convert(json.loads(line), Event)
        return event


def decode_list(data: bytes) -> list[Event]:
    """Raises ValueError for anything that is not a list of whole events."""
    return msgspec.convert(json.loads(data), list[Event])


@cache
def _decoder() -> "msgspec.json.Decoder[Event]":
    """Built at first use, so that a command that replays no run does not pay for it."""
    return msgspec.json.Decoder(Event)
