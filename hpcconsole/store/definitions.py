"""Freezes a test, with its files, so that an attempt keeps what it ran."""

import hashlib
import io
import json
import stat
from pathlib import Path, PurePath

from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput, describe
from hpcconsole.catalog.spec import Spec
from hpcconsole.catalog.tests import Test
from hpcconsole.store.model import Attempt, Definition

MAX_FILE_BYTES = 200 << 20
_ENTRY_BYTES = 1024  # a header, and padding
_MTIME = 10**9  # the same for all, so that `make` finds no file newer than another


def freeze(test: Test, params: list[dict[str, str]], folder: Path | None) -> Definition:
    """The test as it is now. Its files are archived in `folder`, unless that is None.

    `params` are those of its cases, which may name different files.
    """
    files, packed = "", b""
    if test.first.files:
        packed = archive(test, params)
        files = _digest(packed)
        if folder and stored_archive(folder, files) is None:
            paths.write_whole(_archive_path(folder, files), packed)
    identity = [test.name, test.table, files, *filter(None, [test.partition])]
    digest = _digest(json.dumps(identity, sort_keys=True).encode())
    stages = tuple(stage.name for stage in test.first.stages)
    reads = _build_reads(test, params, packed) if test.first.build else ()
    return Definition(
        digest, test.name, str(test.source), test.table, stages, files, reads, test.partition
    )


def _build_reads(test: Test, params: list[dict[str, str]], packed: bytes) -> tuple[str, ...]:
    from hpcconsole.catalog import build_inputs

    names = {name for each in (test.defaults, *params) for name in each if "." not in name}
    reads = build_inputs.read_unseen(test.first, names)
    if packed:
        reads |= build_inputs.read_by_files(test.first, packed)
    return tuple(sorted(reads))


def stored_archive(folder: Path, digest: str) -> bytes | None:
    """None if it is gone or damaged."""
    try:
        packed = _archive_path(folder, digest).read_bytes()
    except OSError:
        return None
    return packed if _digest(packed) == digest else None


def _archive_path(folder: Path, digest: str) -> Path:
    return folder / f"files-{digest}.tar"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def archive(test: Test, params: list[dict[str, str]]) -> bytes:
    """A tar of the test's files. The same files give the same bytes, whoever saved them when."""
    import tarfile

    total = 0
    specs = [test.spec(each) for each in params]
    judged = {name for spec in specs for names in spec.files_read for name in names}

    def without_metadata(member: tarfile.TarInfo) -> tarfile.TarInfo:
        nonlocal total
        total += member.size + _ENTRY_BYTES
        if total > MAX_FILE_BYTES:
            raise BadInput(
                f"{test.where}.files: more than the limit of {MAX_FILE_BYTES >> 20} MiB. "
                "Keep large inputs on the cluster."
            )
        if member.isfile():
            _refuse_judged(test, member.name, judged)
        member.mode = 0o700 if member.mode & stat.S_IXUSR else 0o600
        member.mtime = _MTIME
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return member

    homes = {(test.file_home(n), name): n for spec in specs for n, name in enumerate(spec.files)}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as tar:
        # Of two files with one name, the later one stays: the heir's, and not the inherited one.
        for (home, name), number in sorted(homes.items(), key=lambda item: (item[1], item[0])):
            try:
                for path, place in _matches(home, name):
                    tar.add(path, place, filter=without_metadata)
            except OSError as error:
                message = f"{describe(error)}. Paths start from the test's file."
                raise test.fault(["files", number], message) from None
    return buffer.getvalue()


def _refuse_judged(test: Test, place: str, judged: set[str]) -> None:
    for name in sorted(judged):
        if PurePath("/", place).match(f"/{name}") or PurePath(place) == PurePath(name):
            raise BadInput(
                f"{test.where}.files: {place} would be judged as the command's output, "
                f'by file = "{name}". Leave it out of files, or have the command write another.'
            )


def _matches(home: Path, name: str) -> list[tuple[Path, str]]:
    """The files that a name or a glob stands for, each with its place in the archive.

    One under `home` keeps its folders. One from elsewhere has only its name.
    """
    path = home / Path(name).expanduser()
    if not path.is_relative_to(home) or ".." in path.relative_to(home).parts:
        return [(path, path.resolve().name)]
    matches = [] if path.exists() else sorted(home.glob(name))
    return [(match, str(match.relative_to(home))) for match in matches or [path]]


class Specs:
    """Stored definitions as tests again."""

    def __init__(self) -> None:
        self._tests: dict[str, Test] = {}
        self._last: dict[int, tuple[Attempt, Spec]] = {}
        """By the case's index: a driver asks about each attempt a dozen times."""

    def test(self, definition: Definition) -> Test:
        if definition.digest not in self._tests:
            test = Test(definition.name, Path(definition.source), definition.table)
            self._tests[definition.digest] = test
        return self._tests[definition.digest]

    def of(self, attempt: Attempt) -> Spec:
        case = attempt.case
        last = self._last.get(case.index)
        if last is None or last[0] is not attempt:
            spec = self.test(attempt.definition).spec(case.params, len(case.nodes))
            last = self._last[case.index] = attempt, spec
        return last[1]
