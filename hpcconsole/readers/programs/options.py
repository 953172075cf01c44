"""What a command line asks of a program, where that is plain to see."""

import re
import shlex
from collections.abc import Sequence

from hpcconsole.readers.base import Asked

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31536000}


class Options:
    def __init__(self, words: Sequence[str] = ()) -> None:
        self.words = words

    @classmethod
    def split(cls, text: str) -> "Options":
        try:
            return cls(shlex.split(text, comments=True))
        except ValueError:
            return cls()

    @classmethod
    def of(cls, program: str, asked: Asked, having: str = "") -> "Options":
        """Those of the one call of `program` that matches `having`. Both are patterns.

        There are none if the command has several such calls, or leaves them to a script.
        """
        command = asked.command.replace("\\\n", " ")
        reassigned = set(re.findall(r"(?<![\w-])(\w+)=", command))
        env = {name: value for name, value in asked.env.items() if name not in reassigned}
        command = _VARIABLE.sub(lambda found: env.get(found[1] or found[2], found[0]), command)
        calls = re.findall(rf"(?<![\w.=-])(?:{program})[\"']?[ \t]+([^\n;&|<>)]*)", command)
        calls = [call for call in calls if re.search(having, call)]
        return cls.split(calls[0]) if len(calls) == 1 else cls()

    @property
    def are_plain(self) -> bool:
        """Whether they are all known, so that an option that is not among them was not given."""
        return bool(self.words) and not any(re.search("[$`]", word) for word in self.words)

    def has(self, *names: str) -> bool:
        return any(word.partition("=")[0] in names for word in self.words)

    def value(self, *names: str) -> str:
        """Empty unless the option has one value, however often it is given."""
        values = set()
        for word, following in zip(self.words, [*self.words[1:], ""], strict=False):
            name, equals, value = word.partition("=")
            if name in names:
                values.add(value if equals else following)
            elif word[:2] in names and word[2:3].isdecimal():
                values.add(word[2:])
        return values.pop() if len(values) == 1 else ""

    def number(self, *names: str) -> int | None:
        value = self.value(*names)
        return int(value) if re.fullmatch(r"\d{1,18}", value) else None

    def seconds(self, *names: str) -> float | None:
        return seconds_in(self.value(*names))


def seconds_in(text: str) -> float | None:
    """Of "90", "2m" or "1 min, 0.50 secs". None if it is no duration."""
    part = r"(\d+(?:\.\d+)?) ?(ms|[smhdwy]|)[a-z]*+,? ?"
    text = text.lower()
    if not re.fullmatch(f"(?>{part})+", text):
        return None
    return sum(float(number) * _SECONDS[unit or "s"] for number, unit in re.findall(part, text))
