"""Shortens long ids, and keeps what tells them apart."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from rich.cells import cell_len

from hpcconsole.tui.widgets.base import fit

_TOKEN = re.compile(r"[\d.]*\d|[^\W\d_]+|.")
_NAME = re.compile(r"[^:@]*")


@lru_cache(16)
def elided(texts: tuple[str, ...], width: int) -> Sequence[str]:
    """`t:a=1,b=2,c=3` and `t:a=1,b=5,c=3` as `t:…b=2…` and `t:…b=5…`."""
    if all(len(text) <= width for text in texts):
        return texts
    tokens = {text: _TOKEN.findall(text) for text in texts}
    alike = defaultdict(list)
    for own in tokens.values():
        alike[tuple(own[:1]), len(own)].append(own)
    differing = {
        shape: [place for place, each in enumerate(zip(*group, strict=True)) if len(set(each)) > 1]
        for shape, group in alike.items()
    }
    return [
        _shortened(text, tokens[text], differing[tuple(tokens[text][:1]), len(tokens[text])], width)
        for text in texts
    ]


def _shortened(text: str, tokens: list[str], differing: list[int], width: int) -> str:
    if cell_len(text) <= width or not differing:
        return fit(text, width, keep_end=True)
    kept = set(differing)
    if (length := cell_len(_joined(tokens, kept))) > width:
        return fit("…".join(tokens[place] for place in differing), width, keep_end=True)
    name = range(len(_TOKEN.findall(_NAME.findall(text)[0])))
    # The test's name first, and then more and more of what leads up to each difference.
    wishes = [name, *(range(place - 1, -1, -1) for place in differing)]
    for reach in (2, len(tokens)):
        for wish in wishes:
            for place in wish if wish is name else wish[:reach]:
                if place in kept:
                    continue
                gaps = sum(0 <= n < len(tokens) and n not in kept for n in (place - 1, place + 1))
                longer = length + cell_len(tokens[place]) + gaps - 1
                if longer > width:
                    break
                kept.add(place)
                length = longer
    return _joined(tokens, kept)


def _joined(tokens: list[str], kept: set[int]) -> str:
    parts = []
    for place, token in enumerate(tokens):
        if place in kept:
            parts.append(token)
        elif place == 0 or place - 1 in kept:
            parts.append("…")
    return "".join(parts)
