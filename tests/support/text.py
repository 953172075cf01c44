"""Text that tries to be something other than text."""

import random

PIECES = [
    *"'\"\\ \t\n\r%$`;&|<>*?#~!=,@{}()[]",
    *("$(touch pwned)", "`touch pwned`", "${HOME}", "%j", "%41", "[/red]", "[b]", "<b>", "&amp;"),
    *("\x1b[31m", "\x1b]0;x\x07", "\x9b", "\u202e", "é", "日本", "\udcff", "-n", "END", "word"),
]


def nasty_texts(seed, count=300):
    chance = random.Random(seed)
    return ["".join(chance.choices(PIECES, k=chance.randrange(1, 9))) for _ in range(count)]
