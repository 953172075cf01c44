"""Takes secrets out of text that is to be passed on.

A Redactor is first told what it can be: variables, scripts, output. It then hides those values
wherever they show, however they are quoted or cut, and anything else that looks like a secret.
"""

import base64
import contextlib
import json
import re
import shlex
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from hpcconsole.base import secrets
from hpcconsole.base.secrets import Hint, Span
from hpcconsole.base.text import clean

MASK = "***"
_SHORTEST = 4
"""A shorter value is hidden only beside its name."""
_DISTINCT = 8
"""A shorter value is hidden only where it is a whole word."""

_VARIABLE_TABLES = ("env", "params", "matrix")
_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)")
_ASSIGNMENT = re.compile(r"""(?<![^\s;&(])([A-Za-z_]\w*+)=('[^']*'|"[^"]*"|[^\s;&|]*)""")
_DUMPED = re.compile(r"(?m)^([A-Z_][A-Z0-9_]*+)=(.+)$")
_PRINTED = re.compile(r"""\b(?:echo|fail|skip) +["']?([^\n"'$;|&]{4,200}+)\$\{?([A-Za-z_]\w*)""")
_SHELL_WORD = re.compile(r"""[^\s'"`;&|()<>\\]+""")
# As bash quotes a command: in backticks in a message, or after plus signs in a trace.
_QUOTED_LINE = re.compile(r"`[^\n]+`(?=:|\s|$)|`[^\n]+|(?<!\S)\++ [^\n]+")
_COMMAND = re.compile(r"""(?:'[^']*'|"[^"]*"|[^;&|])+""")
_SYNTAX = re.compile(r"--?[A-Za-z]|--[a-z-]+|\W+")


class _Values:
    """Finds where any of many values, or the start of one, is in a text."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = set(values)
        self._sorted = sorted(self._values)
        self._lengths = sorted(set(map(len, self._values)), reverse=True)
        self._heads = {value[:_SHORTEST] for value in self._values}

    def find(self, text: str) -> Iterator[tuple[Span, bool]]:
        """Each place, and whether the value is whole there."""
        heads = self._heads
        if len(heads) > min(len(text), 200):
            heads = heads & {text[i : i + _SHORTEST] for i in range(len(text))}
        for head in heads:
            start = text.find(head)
            while start >= 0:
                window = text[start : start + self._lengths[0]]
                at = bisect(self._sorted, window)
                nearest = self._sorted[max(0, at - 1) : at + 1]
                shared = max(_shared_length(window, value) for value in nearest)
                lengths = (n for n in self._lengths if n <= shared and window[:n] in self._values)
                if whole := next(lengths, 0):
                    yield (start, start + whole), True
                if shared > whole:
                    yield (start, start + shared), False
                start = text.find(head, start + max(1, shared // 2))


class Redactor:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._variables: dict[str, set[str]] = defaultdict(set)
        self._secret_names: set[str] = set()
        """Variables with harmless names, whose values go into a secret's place."""
        self._mentioned: set[str] = set()
        self._leads: set[str] = set()
        """What scripts print just before a secret variable."""
        self._setup_words: set[str] = set()

    def add_variable(self, name: str, value: str) -> None:
        self._changed()
        if value in self._variables[name]:
            return
        self._variables[name].add(value)
        hint = secrets.hint_of(name)
        if hint is Hint.STRONG:
            self._secret_names.update(re.findall(r"\$\{(\w+)\}", value))
        if secrets.is_secret(value, hint) and not re.fullmatch(r"\$\{\w+\}", value):
            self._secrets.add(value)
        self._add_labelled(value)
        line = f"{name}={value}"
        self._secrets.update(line[slice(*span)] for span in secrets.shaped(line, wary=True))

    def add_environment(self, environment: Mapping[str, str]) -> None:
        """Jobs inherit the submitting shell's variables. Only those named like secrets count."""
        for name, value in environment.items():
            if len(value) >= _DISTINCT and secrets.hint_of(name) is not Hint.NONE:
                self.add_variable(name, value)

    def add_table(self, table: Mapping[str, Any]) -> None:
        """A test or a cluster's settings: the variables in it, and every other text as a script."""
        for key, value in table.items():
            if key in _VARIABLE_TABLES and isinstance(value, dict):
                self._add_variables(value)
            elif isinstance(value, dict):
                self.add_table(value)
            elif isinstance(value, str) and key != "description":
                self.add_script(value)
            elif isinstance(value, list | tuple):
                for item in value:
                    if isinstance(item, dict):
                        self.add_table(item)
                self.add_script(shlex.join(item for item in value if isinstance(item, str)))

    def _add_variables(self, variables: Mapping[str, Any]) -> None:
        for name, given in variables.items():
            values = given if isinstance(given, list) else [given]
            for value in values:
                self.add_variable(name, str(value))

    def add_script(self, text: str) -> None:
        """Shell text, or options."""
        self._changed()
        self._add_labelled(text)
        self._secrets.update(text[slice(*span)] for span in secrets.shaped(text))
        for span, hint in secrets.named(text):
            value = text[slice(*secrets.inside_quotes(text, span))]
            if hint is Hint.STRONG and re.fullmatch(r"\$\{?\w+\}?", value):
                self._secret_names.update(_VARIABLE.findall(value))
        self._mentioned.update(_VARIABLE.findall(text))
        for name, value in _ASSIGNMENT.findall(text):
            self._mentioned.add(name)
            if "$" not in value and "`" not in value:
                self.add_variable(name, _unquoted(value))
        for lead, name in _PRINTED.findall(text):
            if secrets.hint_of(name) is not Hint.NONE:
                self._leads.add(lead)

    def add_setup(self, text: str) -> None:
        """A script whose commands lose their arguments wherever bash quotes them."""
        self.add_script(text)
        self._secrets.update(text[slice(*span)] for span in secrets.shaped(text, wary=True))
        self._setup_words.update(_SHELL_WORD.findall(text))

    def add_output(self, text: str) -> None:
        """Output can name a value that no script holds, and show it again without the name."""
        text, before = clean(text), len(self._secrets)
        self._add_labelled(text)
        for name, value in _DUMPED.findall(text):
            if secrets.is_secret(value, secrets.hint_of(name)):
                self._secrets.add(value)
        for lead in self._leads:
            if lead in text:
                words = re.findall(rf"(?m)(?:^|: ){re.escape(lead)}([^\s'\"]+)", text)
                self._secrets.update(word for word in words if secrets.is_secret(word, Hint.WEAK))
        if len(self._secrets) > before:
            self._changed()

    def hides(self, name: str, value: str) -> bool:
        """Whether a variable's value is a secret as a whole, however short it is."""
        hint = Hint.STRONG if name in self._secret_names else secrets.hint_of(name)
        return secrets.is_secret(value, hint)

    def mask(self, text: str) -> str:
        """The text, made safe to show, with MASK in place of each secret."""
        text = clean(text)
        spans = [
            *self._known_spans(text),
            *(secrets.inside_quotes(text, span) for span in self._labelled(text)),
            *secrets.shaped(text, wary=self._has_unseen_secrets),
            *self._setup_spans(text),
        ]
        pieces: list[str] = []
        position = 0
        for start, end in sorted(spans):
            if start > position or not pieces:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        return "".join([*pieces, text[position:]])

    def _changed(self) -> None:
        for name in ("_finders", "_has_unseen_secrets"):
            vars(self).pop(name, None)

    def _labelled(self, text: str) -> Iterator[Span]:
        for start, end in secrets.labelled(text):
            value, at, _ = text[start:end].rpartition("@")
            if at and value in self._secrets:  # a case id goes on with its nodes
                end = start + len(value)
            yield start, end

    def _add_labelled(self, text: str) -> None:
        for span in list(self._labelled(text)):
            written = text[slice(*span)]
            value = _unquoted(written).removesuffix("...")
            self._secrets.update((written.strip("'\""), value, unquote(value)))
            # Where the value ends is a guess, and so is whether a default is the value.
            for part in (re.split(r"[\s;&|)]", value)[0], re.split(r":[-=]", value)[-1]):
                if secrets.is_secret(part, Hint.WEAK):
                    self._secrets.add(part)

    @cached_property
    def _has_unseen_secrets(self) -> bool:
        """Whether a script uses a secret whose value is only known on the node."""
        unseen = self._mentioned - self._variables.keys()
        return any(secrets.hint_of(name) is Hint.STRONG for name in unseen)

    @cached_property
    def _finders(self) -> tuple[_Values, _Values]:
        """One for the text, and one for the text backwards, which finds the values' ends."""
        values = set(self._secrets)
        for name in self._secret_names & self._variables.keys():
            values.update(value for value in self._variables[name] if self.hides(name, value))
        forms = {form for value in values for form in _forms(value) if len(form) >= _SHORTEST}
        return _Values(forms), _Values(form[::-1] for form in forms)

    def _known_spans(self, text: str) -> Iterator[Span]:
        forwards, backwards = self._finders
        for (start, end), whole in forwards.find(text):
            if _is_whole_secret(text, start, end) if whole else _is_cut(text, start, end, end):
                yield start, end
        for span, whole in backwards.find(text[::-1]):
            start, end = len(text) - span[1], len(text) - span[0]
            if not whole and _is_cut(text, start, end, start):
                yield start, end

    def _setup_spans(self, text: str) -> Iterator[Span]:
        if not self._setup_words:
            return
        for quoted in _QUOTED_LINE.finditer(text):
            start = quoted.end() - len(quoted[0].lstrip("`+ "))
            first = _SHELL_WORD.search(text, start, quoted.end())
            if first and first[0] in self._setup_words:
                for command in _COMMAND.finditer(text, start, quoted.end()):
                    yield from self._argument_spans(_SHELL_WORD.finditer(text, *command.span()))

    def _argument_spans(self, words: Iterable[re.Match[str]]) -> Iterator[Span]:
        """Modules are left: a run reports those that were loaded in any case."""
        for position, word in enumerate(words):
            if position == 0 and word[0] == "module":
                return
            if word[0] not in self._setup_words and not word[0].endswith("..."):
                continue
            name, equals, value = word[0].partition("=")
            if value:
                yield word.start() + len(name) + 1, word.end()
            elif position > 0 and not equals and not _SYNTAX.fullmatch(word[0]):
                yield word.span()


def _shared_length(one: str, other: str) -> int:
    differing = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _unquoted(word: str) -> str:
    with contextlib.suppress(ValueError):
        if len(word) < 10_000 and len(words := shlex.split(word)) == 1:
            return words[0]
    return word.strip("'\"")


def _forms(value: str) -> Iterator[str]:
    """A value as shells, URLs, JSON and patterns write it."""
    data = value.encode(errors="replace")
    lines = [line.strip() for line in value.splitlines()]
    if len(lines) > 1:
        yield from (clean(line) for line in lines if len(line) >= _DISTINCT)
    yield " ".join(clean(value).split())
    yield clean(value)
    if not value.isalnum() or not value.isascii():
        yield from (quote(data), quote(data, safe=""), quote_plus(data), re.escape(value))
        yield from (value.replace("'", escaped) for escaped in ("'\\''", "'\"'\"'"))
        yield re.sub(r'["$`\\]', r"\\\g<0>", value)  # declare -x
        yield re.sub(r"[^\w@%+=:./#~-]", r"\\\g<0>", value)  # printf %q
        yield re.sub(r"[\s,@]", lambda found: quote(found[0], safe=""), value)  # a case id
        yield json.dumps(value)[1:-1]
    if len(value) >= _DISTINCT:
        yield from (base64.b64encode(each).decode() for each in (data, data + b"\n"))


def _is_whole_secret(text: str, start: int, end: int) -> bool:
    """A short or numeric value can be part of any other word or number by chance."""
    value, before, after = text[start:end], text[max(0, start - 2) : start], text[end : end + 2]
    if value.isdecimal():
        in_a_number = re.search(r"(\w|\d\.)$", before) or re.match(r"\w|\.\d", after)
        return len(value) >= 6 and not in_a_number
    return len(value) >= _DISTINCT or not (before[-1:].isalnum() or after[:1].isalnum())


def _is_cut(text: str, start: int, end: int, edge: int) -> bool:
    """Whether a secret's start or end is what a cut at `edge` left, and no likeness by chance."""
    if edge == end and text.startswith("...", end):
        return True
    part = text[start:end]
    beyond = text[end : end + 1] if edge == end else text[max(0, start - 1) : start]
    if len(part) < _DISTINCT or beyond.isalnum() or not re.search(r"[^\d.]", part):
        return False
    at_a_line_end = beyond in ("", "\n")
    return at_a_line_end or len(part) >= 12 or any(map(str.isdigit, part))
