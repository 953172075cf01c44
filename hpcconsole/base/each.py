"""What a sweep runs its tests on: each node, pair, group of so many nodes, or all nodes at once."""

from hpcconsole.base.hostlist import MAX_NODES

NODE, PAIR, ALL = "node", "pair", "all"


def parse_each(text: str) -> str:
    """One of the three words, or a number from 3 up. Raises ValueError."""
    word = text.strip().lower()
    if word in (NODE, PAIR, ALL):
        return word
    if word.isascii() and word.isdecimal() and len(word) < 10 and 1 <= int(word) <= MAX_NODES:
        return {1: NODE, 2: PAIR}.get(int(word), str(int(word)))
    raise ValueError("should be node, pair, all, or a number of nodes")
