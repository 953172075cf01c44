"""Writes a run as a bundle: all its events and logs, with the secrets hidden."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace as replace_settings
from functools import lru_cache
from itertools import islice
from typing import IO, Any

from msgspec.structs import replace

from hpcconsole.base.text import clean
from hpcconsole.config import Settings
from hpcconsole.diagnosis.results import Oddity
from hpcconsole.readers.facts import Sheet
from hpcconsole.reports.shareable import Shareable
from hpcconsole.store import bundle, folders, header
from hpcconsole.store.events import (
    Defined,
    Event,
    Intended,
    KeptFacts,
    KeptLog,
    NewCase,
)
from hpcconsole.store.folders import Stored
from hpcconsole.store.journal import Reader
from hpcconsole.store.model import Blob, LaterTest, LogCopy, Origin
from hpcconsole.store.rewriting import Rewriter

# Our own names for things, by which events refer to each other. Some look like keys.
_REFERENCES = ("digest", "definition", "token", "key", "keys", "tasks")


def write_bundle(stored: Stored, out: IO[bytes], *, keep_secrets: bool) -> None:
    run = stored.run
    shared = Shareable(stored, keep_secrets=keep_secrets, every_log=True)
    origin = run.options.origin or Origin(run.id, run.cluster)
    origin = replace(origin, name=shared.text(folders.labels(run.id).name or origin.name))

    def events(keep: bundle.Keep) -> Iterator[Event]:
        hide = _Hider(shared, keep).rewrite
        # Its driver may have added more since, whose secrets `shared` would not know.
        for event in islice(Reader(stored.folder).events(), run.version):
            if not isinstance(event, bundle.LEFT_OUT):
                yield hide(event)

    head = _Hider(shared, lambda _: bundle.NO_BLOB).rewrite(header.read(stored.folder))
    bundle.write(out, origin, replace(head, format=header.FORMAT), events)


class _Hider:
    """Every text is masked, wherever it stands. The rules are for those that need more."""

    def __init__(self, shared: Shareable, keep: bundle.Keep) -> None:
        self._shared, self._keep = shared, keep
        run = shared.run
        tests = (definition.name for definition in run.definitions.values())
        nodes = (node for case in run.cases for each in case.attempts for node in each.nodes)
        self._names = {name: name for name in (*tests, *run.hardware, *nodes)}
        self._names |= {case.id: shared.case_id(case) for case in run.cases}
        self._masked = lru_cache(maxsize=4096)(self._mask)
        rules: dict[type, Callable[[Any], Any]] = {
            str: self._text,
            Settings: self._settings,
            Defined: self._definition,
            NewCase: self._case,
            LaterTest: self._later_test,
            Sheet: self._sheet,
            KeptFacts: lambda kept: kept._replace(own=self._facts(kept.own)),
            Oddity: self._oddity,
            Intended: self._job,
            KeptLog: self._log,
            Blob: lambda blob: keep(shared.log_copy(LogCopy(blob.length, 0, blob))),
        }
        self.rewrite = Rewriter(rules, _REFERENCES)

    def _text(self, text: str) -> str:
        return self._names.get(text) or self._masked(text)

    def _mask(self, text: str) -> str:
        masked = self._shared.sentence(text)
        return text if masked == clean(text) and "\x1b" not in text else masked

    def _settings(self, settings: Settings) -> Settings:
        setup = settings.setup and self._shared.hidden(settings.setup)
        masked: Settings = self.rewrite.inside(settings)
        return replace_settings(masked, setup=setup, extra_args=self._words(settings.extra_args))

    def _words(self, words: tuple[Any, ...] | list[Any]) -> Any:
        """In ["--api-key", "x"], only the word before says that x is a secret."""
        masked = [self._value("", word) for word in words]
        for index in range(1, len(words)):
            option, word = words[index - 1], words[index]
            is_value = isinstance(option, str) and option.startswith("-") and "=" not in option
            if is_value and isinstance(word, str) and not word.startswith("-"):
                masked[index] = self._shared.parameter(option, word)
        return type(words)(masked)

    def _definition(self, event: Defined) -> Defined:
        """Without its `files`, which may hold anything."""
        table = self._value("", event.table)
        return replace(event, table=table, source=self._text(event.source), files="")

    def _value(self, key: str, value: Any) -> Any:
        """A part of a test's table."""
        if key == "env" and isinstance(value, dict):
            return {name: self._hidden(each) for name, each in value.items()}
        if key == "setup":
            return self._hidden(value)
        if key in ("params", "matrix") and isinstance(value, dict):
            return {name: self._parameter(name, each) for name, each in value.items()}
        if isinstance(value, dict):
            return {name: self._value(name, each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return self._words(value)
        return self._text(value) if isinstance(value, str) else value

    def _hidden(self, value: object) -> object:
        return value if self._shared.keeps_secrets else self._shared.hidden(str(value))

    def _parameter(self, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._parameter(name, each) for each in value]
        masked = self._shared.parameter(name, str(value))
        return value if masked == str(value) else masked

    def _case(self, case: NewCase) -> NewCase:
        masked: NewCase = self.rewrite.inside(case)
        return replace(masked, params=self._shared.parameters(case.params))

    def _later_test(self, test: LaterTest) -> LaterTest:
        masked: LaterTest = self.rewrite.inside(test)
        return replace(masked, params=self._shared.parameters(test.params))

    def _facts(self, values: Mapping[str, str | None]) -> dict[str, Any]:
        return {
            self._text(label): value and self._shared.fact(label, value)
            for label, value in values.items()
        }

    def _sheet(self, sheet: Sheet) -> Sheet:
        rules = {
            name: replace(
                self.rewrite(rule), equals=rule.equals and self._shared.fact(name, rule.equals)
            )
            for name, rule in sheet.rules.items()
        }
        return Sheet(rules, self._facts(sheet.values))

    def _oddity(self, oddity: Oddity) -> Oddity:
        value, usual = (self._shared.fact(oddity.name, v) for v in (oddity.value, oddity.usual))
        masked: Oddity = self.rewrite.inside(oddity)
        return replace(masked, value=value, usual=usual)

    def _job(self, event: Intended) -> Intended:
        """Of its script only the directives: the rest has the values of `env` and `setup`."""
        lines = ["#!/bin/bash", *self._shared.directives(event.script), ""]
        masked: Intended = self.rewrite.inside(replace(event, script=bundle.NO_BLOB))
        return replace(masked, script=self._keep("\n".join(lines).encode(errors="replace")))

    def _log(self, log: KeptLog) -> KeptLog:
        """The copy says where it has a gap, and is now all that there is of the log."""
        data = self._shared.log_copy(LogCopy(log.size, log.head, log.blob))
        return replace(log, size=len(data), head=len(data), blob=self._keep(data))
