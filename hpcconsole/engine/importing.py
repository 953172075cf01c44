"""Makes a run out of output files that were produced some other way."""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from hpcconsole.base.errors import BadInput, describe
from hpcconsole.base.plugins import READERS
from hpcconsole.base.text import count
from hpcconsole.catalog.ids import case_id
from hpcconsole.catalog.osu_sizes import SizeRange
from hpcconsole.config import Settings
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict, of_output
from hpcconsole.readers.base import Asked
from hpcconsole.readers.detect import detect
from hpcconsole.readers.evidence import telling_lines
from hpcconsole.readers.lines import TOO_LONG, Lines
from hpcconsole.readers.output import Output, ReaderFailed
from hpcconsole.store import folders
from hpcconsole.store.events import CasesAdded, Concluded, Defined, KeptLog, NewCase
from hpcconsole.store.journal import Writer
from hpcconsole.store.logs import Excerpt
from hpcconsole.store.model import Definition, Options

_DEFINITION = Definition("imported", "import", "", {})


def import_files(
    files: Sequence[Path], cluster: str = "", sizes: SizeRange | None = None, reader: str = ""
) -> Path:
    """`sizes` is the -m that they were all run with, if the user knows it.

    With no `reader`, each file's is told from its text.
    """
    if reader:
        READERS.load(reader)
    files = list(dict.fromkeys(file.absolute() for file in files))
    names = [file.name for file in files]
    if len(set(names)) < len(names):  # with as much of their folders as tells them apart
        names = [str(file.relative_to(os.path.commonpath(files))) for file in files]
    params = [{"file": name} for name in names]
    rows = [NewCase(case_id("import", each), each, _DEFINITION.digest) for each in params]
    run_id = folders.new_id()
    options = Options(title=f"import of {count(len(files), 'file')}")
    with folders.creating(run_id, Settings(name=cluster), options) as (_, journal):
        journal.add(Defined.of(_DEFINITION))
        journal.add(CasesAdded(time.time(), rows))
        for index, file in enumerate(files):
            try:
                journal.add(_judged(index, file, reader, Asked(sizes=sizes), journal))
            except OSError as error:
                raise BadInput(f"{describe(error)}.") from None
    return folders.root() / run_id


def _judged(case: int, file: Path, reader: str, asked: Asked, journal: Writer) -> Concluded:
    broken_readers: list[str] = []
    if not reader:
        reader, broken_readers = detect(_lines_of(file, Excerpt()))
    excerpt = Excerpt()
    try:
        output = Output(reader or "osu", asked)  # which then says what the file lacks
        for lines in _lines_of(file, excerpt):
            output.feed("stdout", lines)
        fault, metrics = output.fault(None), output.series()
        verdict = of_output([fault] if fault else [], output.assumption())
    except ReaderFailed as error:
        verdict, metrics = Verdict(Status.ERROR, causes.Unjudgeable(str(error))), []
    if broken_readers and verdict.status is Status.FAILED:
        why = " ".join(["No reader knows this file.", *broken_readers])
        verdict = Verdict(Status.ERROR, causes.Unjudgeable(why))
    size = file.stat().st_size
    return Concluded(
        case=case,
        attempt=1,
        at=time.time(),
        verdict=verdict,
        evidence=[] if verdict.status is Status.PASSED else telling_lines(excerpt.data, b""),
        metrics=metrics,
        logs=[KeptLog(0, "stdout", size, len(excerpt.head), journal.keep(excerpt.data))],
    )


def _lines_of(file: Path, excerpt: Excerpt) -> Iterator[list[str]]:
    """The file's lines, a chunk at a time. Its start and end are kept in `excerpt`."""
    lines = Lines()
    with file.open("rb") as stream:
        if not stream.seekable():
            raise BadInput(f"{file}: this is a pipe. Save the output in a file first.")
        while data := stream.read(1 << 20):
            if not excerpt.head and data.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise BadInput(f"{file}: this is UTF-16 text. Save it with the UTF-8 encoding.")
            excerpt.add(data)
            yield lines.feed(data)
    yield lines.feed(b"", last=True)
    if lines.overflowed:
        raise BadInput(f"{file}: this is no benchmark's output: it has {TOO_LONG}.")
