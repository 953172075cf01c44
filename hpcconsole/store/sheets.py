"""Stores a node's facts as its differences from a sheet, so that like nodes take little room."""

from collections.abc import Sequence

from hpcconsole.readers.facts import Compare, Sheet, split_label
from hpcconsole.store.events import KeptFacts

_CANDIDATES = 16
_MOST_DIFFERENCES = 8


def against_sheets(sheets: Sequence[Sheet], seen: Sheet) -> KeptFacts | None:
    """None if no recent sheet is close, so that `seen` should become one."""
    for number in reversed(range(len(sheets))[-_CANDIDATES:]):
        sheet = sheets[number]
        if sheet.rules != seen.rules:
            continue
        own: dict[str, str | None] = {
            label: value for label, value in seen.values.items() if sheet.values.get(label) != value
        }
        own |= dict.fromkeys(sheet.values.keys() - seen.values.keys())
        if sum(_is_steady(seen, label) for label in own) <= _MOST_DIFFERENCES:
            return KeptFacts(number, own)
    return None


def _is_steady(sheet: Sheet, label: str) -> bool:
    """The others would differ from a new sheet too."""
    rule = sheet.rules[split_label(label)[0]]
    return rule.compare is not Compare.NEVER and not rule.tolerance
