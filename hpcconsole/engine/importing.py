"""Makes a run out of OSU output files that were produced some other way."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from hpcconsole.base.errors import BadInput, describe
from hpcconsole.base.text import count
from hpcconsole.catalog.ids import case_id
from hpcconsole.catalog.osu_sizes import SizeRange
from hpcconsole.config import Settings
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.readers.evidence import telling_lines
from hpcconsole.readers.lines import TOO_LONG, Lines
from hpcconsole.readers.osu.faults import Asked, assumption, find_fault
from hpcconsole.readers.osu.reader import OsuReader
from hpcconsole.store import folders
from hpcconsole.store.events import CasesAdded, Concluded, Defined, KeptLog, NewCase
from hpcconsole.store.journal import Writer
from hpcconsole.store.logs import Excerpt
from hpcconsole.store.model import Definition, Options

_DEFINITION = Definition("imported", "import", "", {})


def import_files(files: Sequence[Path], cluster: str = "", sizes: SizeRange | None = None) -> Path:
    """`sizes` is the -m that they were all run with, if the user knows it."""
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
                journal.add(_judged(index, file, Asked(sizes=sizes), journal))
            except OSError as error:
                raise BadInput(f"{describe(error)}.") from None
    return folders.root() / run_id


def _judged(case: int, file: Path, asked: Asked, journal: Writer) -> Concluded:
    output, lines, excerpt = OsuReader(), Lines(), Excerpt()
    with file.open("rb") as stream:
        while data := stream.read(1 << 20):
            if not excerpt.head and data.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise BadInput(f"{file}: this is UTF-16 text. Save it with the UTF-8 encoding.")
            output.feed(lines.feed(data))
            excerpt.add(data)
        size = stream.tell()
    output.feed(lines.feed(b"", last=True))
    if lines.overflowed:
        raise BadInput(f"{file}: this is no OSU output: it has {TOO_LONG}.")
    fault = find_fault(output, asked)
    if fault:
        verdict = Verdict(Status.FAILED, causes.BadOutput(fault.reason))
    else:
        assumed = assumption(output, asked)
        verdict = Verdict(Status.PASSED, causes.Remark(assumed) if assumed else None)
    return Concluded(
        case=case,
        attempt=1,
        at=time.time(),
        verdict=verdict,
        evidence=telling_lines(excerpt.data, b"") if fault else [],
        metrics=output.series(),
        logs=[KeptLog(0, "stdout", size, len(excerpt.head), journal.keep(excerpt.data))],
    )
