"""Freezes a test, with its files, so that an attempt keeps what it ran."""

import hashlib
import io
import json
from pathlib import Path

from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput, describe
from hpcconsole.catalog.spec import Spec
from hpcconsole.catalog.tests import Test
from hpcconsole.store.model import Attempt, Definition

MAX_FILE_BYTES = 200 << 20


def freeze(test: Test, params: list[dict[str, str]], folder: Path | None) -> Definition:
    """`params` are those of its cases, which may name different files. No folder stores nothing."""
    files = ""
    if test.first.files:
        packed = archive(test, params)
        files = _digest(packed)
        if folder and not archive_path(folder, files).exists():
            paths.write_whole(archive_path(folder, files), packed)
    digest = _digest(json.dumps([test.name, test.table, files], sort_keys=True).encode())
    stages = tuple(stage.name for stage in test.first.stages)
    return Definition(digest, test.name, str(test.source), test.table, stages, files)


def archive_path(folder: Path, digest: str) -> Path:
    return folder / f"files-{digest}.tar"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def archive(test: Test, params: list[dict[str, str]]) -> bytes:
    """The same files always give the same bytes, whenever and by whomever they were saved."""
    import tarfile

    total = 0

    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
        nonlocal total
        total += member.size + 1024
        if total > MAX_FILE_BYTES:
            raise BadInput(
                f"{test.where}.files: more than the limit of {MAX_FILE_BYTES >> 20} MiB. "
                "Keep large inputs on the cluster."
            )
        member.mode = 0o700 if member.mode & 0o100 else 0o600
        # One fixed moment, so that `make` finds no file newer than another.
        member.mtime, member.uid, member.gid, member.uname, member.gname = 10**9, 0, 0, "", ""
        return member

    home = test.source.parent
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as tar:
        for name in sorted({name for each in params for name in test.spec(each).files}):
            path = home / Path(name).expanduser()
            inside = path.is_relative_to(home) and ".." not in path.parts[len(home.parts) :]
            matches = [path] if path.exists() or not inside else sorted(home.glob(name))
            for match in matches or [path]:
                try:
                    place = str(match.relative_to(home)) if inside else match.resolve().name
                    tar.add(match, place, filter=plain)
                except OSError as error:
                    raise BadInput(
                        f"{test.where}.files: {describe(error)}. Paths start from the test's file."
                    ) from None
    return buffer.getvalue()


class Specs:
    """Stored definitions as tests again."""

    def __init__(self) -> None:
        self._tests: dict[str, Test] = {}

    def test(self, definition: Definition) -> Test:
        if definition.digest not in self._tests:
            test = Test(definition.name, Path(definition.source), definition.table)
            self._tests[definition.digest] = test
        return self._tests[definition.digest]

    def of(self, attempt: Attempt) -> Spec:
        return self.test(attempt.definition).spec(attempt.case.params, len(attempt.case.nodes))
