"""A stored run's texts as they may be passed on. Every export reads them through this."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.base.redact import MASK, Redactor
from hpcconsole.base.secrets import Hint, hint_of
from hpcconsole.base.text import clean, decode
from hpcconsole.catalog.ids import case_id, split_id
from hpcconsole.diagnosis.status import Status
from hpcconsole.readers.facts import split_label
from hpcconsole.reports import reasons
from hpcconsole.store.excerpts import Blobs, stored_text
from hpcconsole.store.folders import Stored
from hpcconsole.store.model import Attempt, Blob, CaseRun, LaterTest, LogCopy, Step
from hpcconsole.store.state import Run

_LARGEST_FILE = 64 << 10
_LONGEST_CACHED = 2000
_SETS_A_VARIABLE = lazy_regex(r"(?m)^(?:export +)?\w+=.*")


class InFolder(NamedTuple):
    """A run that is in memory already."""

    run: Run
    folder: Path


class Shareable:
    def __init__(
        self, stored: Stored | InFolder, *, keep_secrets: bool = False, every_log: bool = False
    ) -> None:
        """`every_log` says that the logs of passes are passed on too."""
        self.run = stored.run
        self._every_log = every_log
        self.keeps_secrets = keep_secrets
        self._folder = stored.folder
        self._blobs = Blobs(stored.folder)
        self._masked_cached = lru_cache(maxsize=4096)(self._masked)

    @property
    def cluster(self) -> str:
        """Where it ran. An imported run is filed under another name."""
        origin = self.run.options.origin
        return origin.cluster if origin else self.run.cluster

    def text(self, text: str) -> str:
        if self.keeps_secrets or not text:
            return text
        return self._masked_cached(text) if len(text) <= _LONGEST_CACHED else self._masked(text)

    def sentence(self, text: str) -> str:
        """For a text that may name a test by its id, whose parameters can be secret."""
        for test, masked in self._masked_tests:
            text = text.replace(test, masked)
        return self.text(text)

    def hidden(self, value: str) -> str:
        """For the values of `env` and `setup`, which are left out whatever they look like."""
        return value if self.keeps_secrets else MASK

    def case_id(self, case: CaseRun) -> str:
        return self._masked_ids.get(case, case.id)

    def parameter(self, name: str, value: str) -> str:
        """Its value, unchanged unless it holds a secret."""
        if not self.keeps_secrets and self._redactor.hides(name, value):
            return MASK
        masked = self.text(value)
        return value if masked == clean(value) else masked  # masking also takes out odd bytes

    def parameters(self, params: Mapping[str, str]) -> dict[str, str]:
        return {name: self.parameter(name, value) for name, value in params.items()}

    def fact(self, label: str, value: str) -> str:
        """Its value, which is a secret if it would be one in a variable of that name."""
        return self.parameter(split_label(label)[0], value)

    def log(self, step: Step, stream: str) -> str:
        return self.text(self._log(step, stream))

    def log_copy(self, copy: LogCopy) -> bytes:
        """As `log`, but a log in which nothing is hidden stays as it is, byte for byte."""
        data = stored_text(self._blobs, copy, whole_lines=not self.keeps_secrets)
        masked = self.text(text := decode(data))
        # Escape sequences can hold text of their own, in which no secret was looked for.
        is_unchanged = masked == clean(text) and "\x1b" not in text
        return data if self.keeps_secrets or is_unchanged else masked.encode()

    def directives(self, script: Blob) -> list[str]:
        """What the scheduler was asked for: the comment lines that begin a job's script."""
        with suppress(OSError):
            lines = decode(self._blobs.read(script)).split("\n")[1:]
            header = takewhile(lambda line: line.startswith("#"), lines)
            return [self.text(line) for line in header if not line.startswith("# ")]
        return []

    def _log(self, step: Step, stream: str) -> str:
        copy = step.logs.get(stream)
        return decode(stored_text(self._blobs, copy, whole_lines=not self.keeps_secrets))

    def _masked(self, text: str) -> str:
        return self._redactor.mask(text)

    @cached_property
    def _masked_ids(self) -> dict[CaseRun, str]:
        """Ids that differed only in a secret are numbered, so that each still names one case."""
        ids, seen = {}, Counter[str]()
        for case in self.run.cases:
            params = self.parameters(case.params)
            if params != case.params:
                masked = case_id(case.test, split_id(case.id)[1] | params, case.nodes)
                seen[masked] += 1
                ids[case] = masked if seen[masked] == 1 else f"{masked}#{seen[masked]}"
        return ids

    @cached_property
    def _masked_tests(self) -> list[tuple[str, str]]:
        """The ids of a sweep's tests that hold a secret, longest first, with it hidden."""
        tests = {}
        for case in self._masked_ids:
            if case.nodes and (test := case_id(case.test, case.params)) not in tests:
                params = self.parameters(case.params)
                tests[test] = case_id(case.test, params)
        for later in self.run.later:
            if (params := self.parameters(later.params)) != later.params:
                tests[later.id] = case_id(split_id(later.id)[0], params)
        return sorted(tests.items(), key=lambda item: -len(item[0]))

    @cached_property
    def _redactor(self) -> Redactor:
        run, redactor = self.run, Redactor()
        attempts = [attempt for case in run.cases for attempt in case.attempts]
        used = {id(attempt.settings): attempt.settings for attempt in attempts}
        for settings in {run.settings, *used.values()}:
            settings.add_secrets_to(redactor)
        for definition in run.definitions.values():
            redactor.add_table(definition.table)
        parametrised: tuple[CaseRun | LaterTest, ...] = (*run.cases, *run.later)
        for name, value in {item for each in parametrised for item in each.params.items()}:
            redactor.add_variable(name, value)
        for name, value in self._facts_named_like_secrets():
            redactor.add_variable(name, value)
        redactor.add_environment(os.environ)
        if self._every_log or any(attempt.status is not Status.PASSED for attempt in attempts):
            # Logs are exported, and may show secrets that only a file or another log names.
            self._add_files(redactor)
            for output in self._outputs(attempts):
                redactor.add_output(output)
        return redactor

    def _facts_named_like_secrets(self) -> set[tuple[str, str]]:
        """A finding or a log may quote them."""
        names = {name for sheet in self.run.sheets for name in sheet.rules}
        if not (secret := {name for name in names if hint_of(name) is not Hint.NONE}):
            return set()
        rules = (item for sheet in self.run.sheets for item in sheet.rules.items())
        expected = {(name, rule.equals) for name, rule in rules if name in secret and rule.equals}
        return expected | {
            (name, value)
            for attempt in self.run.concluded
            if attempt.facts
            for label, value in attempt.facts.values().items()
            if (name := split_label(label)[0]) in secret
        }

    def _outputs(self, attempts: list[Attempt]) -> Iterator[str]:
        """The reasons and logs of all that did not pass, and the logs of one pass a test."""
        passes = {each.definition.digest: each for each in attempts if each.status is Status.PASSED}
        others = [attempt for attempt in attempts if attempt.status is not Status.PASSED]
        yield from {reasons.reason(attempt.verdict) for attempt in others if attempt.verdict}
        yield from {attempt.wait_reason for attempt in others}
        seen: set[int] = set()
        for attempt in attempts if self._every_log else (*passes.values(), *others):
            for log in (self._log(step, name) for step in attempt.steps for name in step.logs):
                if hash(log) not in seen:
                    seen.add(hash(log))
                    yield log

    def _add_files(self, redactor: Redactor) -> None:
        for archive in self._folder.glob("files-*.tar"):
            for file_name, text in _small_files(archive):
                redactor.add_file(file_name, text)
                for name, value in _variables_in(file_name, text):
                    redactor.add_variable(name, value.strip())


def _small_files(archive: Path) -> Iterator[tuple[str, str]]:
    """Each one's name without its folders, and its text."""
    import tarfile

    with suppress(OSError, tarfile.TarError), tarfile.open(archive) as tar:
        for member in tar:
            if member.size <= _LARGEST_FILE and (file := tar.extractfile(member)):
                yield member.name.rpartition("/")[2], decode(file.read())


def _variables_in(file_name: str, text: str) -> Iterator[tuple[str, str]]:
    """The variables that a file sets. A file that is named like a secret counts as one itself."""
    if hint_of(file_name) is not Hint.NONE and len(text.split()) == 1:
        yield file_name, text
    for line in _SETS_A_VARIABLE.findall(text):
        name, _, value = line.removeprefix("export").partition("=")
        if "$" not in value:
            yield name.strip(), value.strip().strip("'\"")
