"""Takes secrets out of text that is to be passed on.

A Redactor is first told what it can be: variables, scripts, output. It then hides those values
wherever they show, however they are quoted or cut, and anything else that looks like a secret.
"""

import contextlib
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from hpcconsole.base import secrets
from hpcconsole.base.known_secrets import DISTINCT, SHORTEST_NUMBER, KnownSecrets
from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.base.secrets import Hint, Span
from hpcconsole.base.text import clean

MASK = "***"

_VARIABLE_TABLES = ("env", "params", "matrix")
_SOURCE_FILE = lazy_regex(r"(?i)\.(?:[ch](?:c|pp|xx)?|cuh?|f\d*|py|pl|jl|r|go|rs|java|js|lua|md)$")
_VARIABLE = lazy_regex(r"\$\{?([A-Za-z_]\w*)")
_ASSIGNMENT = lazy_regex(r"""(?<![^\s;&(])([A-Za-z_]\w*+)=('[^']*'|"[^"]*"|[^\s;&|]*)""")
_DUMPED = lazy_regex(r"(?m)^([A-Z_][A-Z0-9_]*+)=(.+)$")
_PRINTED = lazy_regex(r"""\b(?:echo|fail|skip) +["']?([^\n"'$;|&]{4,200}+)\$\{?([A-Za-z_]\w*)""")
_SHELL_WORD = lazy_regex(r"""[^\s'"`;&|()<>\\]+""")
# As bash quotes a command: in backticks in a message, or after plus signs in a trace.
_QUOTED_LINE = lazy_regex(r"`[^\n]+`(?=:|\s|$)|`[^\n]+|(?<!\S)\++ [^\n]+")
_COMMAND = lazy_regex(r"""(?:'[^']*'|"[^"]*"|[^;&|])+""")
_SYNTAX = lazy_regex(r"--?[A-Za-z]|--[a-z-]+|\W+")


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
        if value in self._variables[name]:
            return
        self._changed()
        self._variables[name].add(value)
        hint = secrets.hint_of(name)
        if hint is Hint.NONE and _is_small_number(value):
            return
        if hint is Hint.STRONG:
            self._secret_names.update(re.findall(r"\$\{(\w+)\}", value))
        if secrets.is_secret(value, hint) and not re.fullmatch(r"\$\{\w+\}", value):
            self._secrets.add(value)
        self._add_labelled(value)
        line = f"{name}={value}"
        self._secrets.update(span.of(line) for span in secrets.shaped(line, wary=True))

    def add_environment(self, environment: Mapping[str, str]) -> None:
        """Jobs inherit the submitting shell's variables. Only those named like secrets count."""
        for name, value in environment.items():
            if len(value) >= DISTINCT and secrets.hint_of(name) is not Hint.NONE:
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
        self._secrets.update(span.of(text) for span in secrets.shaped(text))
        for span, hint in secrets.named(text):
            value = secrets.inside_quotes(text, span).of(text)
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
        self._secrets.update(span.of(text) for span in secrets.shaped(text, wary=True))
        self._setup_words.update(_SHELL_WORD.findall(text))

    def add_file(self, name: str, text: str) -> None:
        """One of a test's files. In a program's source only literals count: the rest is code."""
        self._changed()
        self._add_labelled(text, quoted_only=bool(_SOURCE_FILE.search(name)))

    def add_output(self, text: str) -> None:
        """Output can name a value that no script holds, and show it again without the name."""
        text = clean(text)
        known_before = len(self._secrets)
        self._add_labelled(text)
        for name, value in _DUMPED.findall(text):
            if secrets.is_secret(value, secrets.hint_of(name)):
                self._secrets.add(value)
        for lead in self._leads:
            if lead in text:
                words = re.findall(rf"(?m)(?:^|: ){re.escape(lead)}([^\s'\"]+)", text)
                self._secrets.update(word for word in words if secrets.is_secret(word, Hint.WEAK))
        if len(self._secrets) > known_before:
            self._changed()

    def hides(self, name: str, value: str) -> bool:
        """Whether a variable's value is a secret as a whole, however short it is."""
        hint = Hint.STRONG if name in self._secret_names else secrets.hint_of(name)
        return secrets.is_secret(value, hint)

    def mask(self, text: str) -> str:
        """The text, made safe to show, with MASK in place of each secret."""
        if len(text) < SHORTEST_NUMBER and text.isdecimal():
            return text
        text = clean(text)
        spans = list(self._known.spans(text))
        if not _is_small_number(text):
            spans += [secrets.inside_quotes(text, span) for span in self._labelled(text)]
            spans += secrets.shaped(text, wary=self._has_unseen_secrets)
            spans += self._setup_spans(text)
        pieces: list[str] = []
        position = 0
        for start, end in sorted(spans):
            if start > position or not pieces:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        return "".join([*pieces, text[position:]])

    def _changed(self) -> None:
        """Drops the cached properties."""
        self.__dict__.pop("_known", None)
        self.__dict__.pop("_has_unseen_secrets", None)

    def _labelled(self, text: str) -> Iterator[Span]:
        for start, end in secrets.labelled(text):
            value, at, _ = text[start:end].rpartition("@")
            if at and value in self._secrets:  # a case id goes on with its nodes
                end = start + len(value)
            yield Span(start, end)

    def _add_labelled(self, text: str, *, quoted_only: bool = False) -> None:
        for span in list(self._labelled(text)):
            written = span.of(text)
            if quoted_only and not written.startswith(("'", '"')):
                continue
            value = _unquoted(written).removesuffix("...")
            self._secrets.update((written.strip("'\""), value, unquote(value)))
            # Where the value ends is a guess, and so is whether a default is the value.
            first_word = re.split(r"[\s;&|)]", value)[0]
            default = re.split(r":[-=]", value)[-1]
            for part in (first_word, default):
                if secrets.is_secret(part, Hint.WEAK):
                    self._secrets.add(part)

    @cached_property
    def _has_unseen_secrets(self) -> bool:
        """Whether a script uses a secret whose value is only known on the node."""
        unseen = self._mentioned - self._variables.keys()
        return any(secrets.hint_of(name) is Hint.STRONG for name in unseen)

    @cached_property
    def _known(self) -> KnownSecrets:
        values = set(self._secrets)
        for name in self._secret_names & self._variables.keys():
            values.update(value for value in self._variables[name] if self.hides(name, value))
        return KnownSecrets(values)

    def _setup_spans(self, text: str) -> Iterator[Span]:
        """The arguments of the setup's commands, where bash has quoted one of its lines."""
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
                yield Span(word.start() + len(name) + 1, word.end())
            elif position > 0 and not equals and not _SYNTAX.fullmatch(word[0]):
                yield Span(*word.span())


def _is_small_number(text: str) -> bool:
    """A matrix can have 200,000 of these, and none can be told for a secret by its looks."""
    return len(text) <= 6 and text.isdecimal()


def _unquoted(word: str) -> str:
    with contextlib.suppress(ValueError):
        if len(word) < 10_000 and len(words := shlex.split(word)) == 1:
            return words[0]
    return word.strip("'\"")
