"""Makes a run out of output files that were produced some other way."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.base.each import NODE
from hpcconsole.base.errors import BadInput, describe
from hpcconsole.base.plugins import READERS
from hpcconsole.base.text import count
from hpcconsole.catalog.ids import case_id
from hpcconsole.catalog.osu_sizes import SizeRange
from hpcconsole.config import Settings
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict, of_output
from hpcconsole.engine.imported_nodes import Program, cases_for
from hpcconsole.readers.base import Asked, Fault, Kind
from hpcconsole.readers.detect import detect, others_in
from hpcconsole.readers.evidence import telling_lines
from hpcconsole.readers.lines import TOO_LONG, Lines
from hpcconsole.readers.output import Output, ReaderFailed
from hpcconsole.store import folders
from hpcconsole.store.events import (
    CasesAdded,
    Concluded,
    Defined,
    Event,
    HardwareSeen,
    Judged,
    KeptLog,
    NewCase,
)
from hpcconsole.store.excerpts import Excerpt
from hpcconsole.store.fleet import judge_run
from hpcconsole.store.history import baseline_for
from hpcconsole.store.journal import Writer
from hpcconsole.store.model import Definition, NodeHardware, Options
from hpcconsole.store.state import Run

_DEFINITION = Definition("imported", "import", "", {})
_ARCHIVE = re.compile(rb"(?s)\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar(\0|  \0)")


def import_files(
    files: Sequence[Path],
    cluster: str = "",
    sizes: SizeRange | None = None,
    reader: str = "",
    *,
    each_node: bool = False,
    threshold: float | None = None,
) -> Path:
    """`sizes` is the -m that they were all run with, if the user knows it.

    With no `reader`, each file's is told from its text. `each_node` judges them as a sweep.
    """
    if reader:
        READERS.load(reader)
    if threshold and not each_node:
        raise BadInput("--threshold is for judging nodes. Add --each node.")
    files = list(dict.fromkeys(file.absolute() for file in files))
    names = [file.name for file in files]
    if len(set(names)) < len(names):  # with as much of their folders as tells them apart
        common = os.path.commonpath(files)
        names = [str(file.relative_to(common)) for file in files]
    title = f"import of {count(len(files), 'file')}"
    options = Options(title=title, each=NODE if each_node else "", threshold=threshold)
    run = Run(folders.new_id(), time.time(), Settings(name=cluster), options)
    with folders.creating(run.id, run.settings, options) as (_, journal):
        asked = Asked(sizes=sizes)
        try:
            read = [_read(i, file, reader, asked, journal) for i, file in enumerate(files)]
            if each_node:
                cases = cases_for(names, [each.program for each in read])
                for i, case in enumerate(cases):
                    if not read[i].program.reader:  # the reader of its like says what it lacks
                        read[i] = _read(i, files[i], case.definition, asked, journal)
        except OSError as error:
            raise BadInput(f"{describe(error)}.") from None
        begun = _sweep_of(cases) if each_node else _list_of(names)
        for event in [*begun, *(each.concluded for each in read)]:
            journal.add(event)
            run.apply(event)
        if each_node:
            diagnosis, _ = judge_run(run, may_retest=False, baseline=baseline_for(run))
            journal.add(Judged(diagnosis))
    return folders.root() / run.id


def _list_of(names: Sequence[str]) -> list[Event]:
    params = [{"file": name} for name in names]
    cases = [NewCase(case_id("import", each), each, _DEFINITION.digest) for each in params]
    return [Defined.of(_DEFINITION), CasesAdded(time.time(), cases)]


def _sweep_of(cases: list[NewCase]) -> list[Event]:
    readers = dict.fromkeys(case.definition for case in cases)
    nodes = sorted({case.nodes[0] for case in cases}, key=hostlist.natural)
    return [
        *(Defined.of(Definition(reader, reader, "", {})) for reader in readers),
        HardwareSeen({"": nodes}, [(NodeHardware(), nodes)]),
        CasesAdded(time.time(), cases),
    ]


class _Read(NamedTuple):
    program: Program
    concluded: Concluded


def _read(case: int, file: Path, reader: str, asked: Asked, journal: Writer) -> _Read:
    broken_readers: list[str] = []
    is_named = bool(reader)
    if not is_named:
        reader, broken_readers = detect(_lines_of(file, Excerpt()))
    excerpt, benchmark = Excerpt(), ""
    try:
        output = Output(reader or "osu", asked)  # which then says what the file lacks
        others: list[str] = []
        for lines in _lines_of(file, excerpt):
            output.feed("stdout", lines)
            if reader and not is_named:
                others += others_in(lines, [reader, *others])
        fault, metrics, benchmark = output.fault(None), output.series(), output.benchmark()
        fault = fault or _fault_of_others(file, others, asked)
        verdict = of_output([fault] if fault else [], output.assumption())
    except ReaderFailed as error:
        verdict, metrics = Verdict(Status.ERROR, causes.Unjudgeable(str(error))), []
    if broken_readers and verdict.status is Status.FAILED:
        why = " ".join(["No reader knows this file.", *broken_readers])
        verdict = Verdict(Status.ERROR, causes.Unjudgeable(why))
    size = file.stat().st_size
    concluded = Concluded(
        case=case,
        attempt=1,
        at=time.time(),
        verdict=verdict,
        evidence=[] if verdict.status is Status.PASSED else telling_lines(excerpt.data, b""),
        metrics=metrics,
        logs=[KeptLog(0, "stdout", size, len(excerpt.head), journal.keep(excerpt.data))],
    )
    return _Read(Program(reader, benchmark), concluded)


def _fault_of_others(file: Path, readers: Sequence[str], asked: Asked) -> Fault | None:
    """A job's log may hold several programs' outputs, and a failure of any one fails it."""
    for reader in readers:
        output = Output(reader, asked)
        for lines in _lines_of(file, Excerpt()):
            output.feed("stdout", lines)
        fault = output.fault(None)
        # A line can look like a program's without its having run, as in a list of modules.
        if fault and fault.kind is not Kind.NO_TABLE:
            return fault
    return None


def _lines_of(file: Path, excerpt: Excerpt) -> Iterator[list[str]]:
    """The file's lines, a chunk at a time. Its start and end are kept in `excerpt`."""
    lines = Lines()
    with file.open("rb") as stream:
        if not stream.seekable():
            raise BadInput(f"{file}: this is a pipe. Save the output in a file first.")
        while data := stream.read(1 << 20):
            if not excerpt.head and data.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise BadInput(f"{file}: this is UTF-16 text. Save it with the UTF-8 encoding.")
            if not excerpt.head and _ARCHIVE.match(data):
                raise BadInput(f"{file}: this is an archive, and no bundle. Unpack it first.")
            excerpt.add(data)
            yield lines.feed(data)
    yield lines.feed(b"", last=True)
    if lines.overflowed:
        raise BadInput(f"{file}: this is no benchmark's output: it has {TOO_LONG}.")
