"""OSU's lines that begin with #, and how to tell them from other people's comments."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from hpcconsole.readers.lines import lines_with

TITLE = re.compile(r"#\s*(O(?:SU|MB)\b.*?)(?:\s+(?:v|\(Version )(\d[\w.-]*)\)?)?")
_TITLE_START = re.compile(
    r"# O(?:SU|MB) (?:MPI|[NX]CCL|OpenSHMEM|UPC|Python|Java)\S*(?: (?:[^a-z ]\S*|lat\w*|la?|v))*"
)
DATATYPE = re.compile(r"#\s*Datatype:\s*(\w+)")
SECTION = re.compile(r"#\s*(Uni-directional Bandwidth.*|Message Rate Profile)")
_UNIT = r"[(\[](?:[unmµμ]?s(?:ec)?|\w+/s(?:ec)?)[)\]]"
LABELLED_HEADER = re.compile(rf"#\s*(?:Size|Operation|Bytes)\s.*(?:{_UNIT}|/s)")
BARE_HEADER = re.compile(rf"#\s*[\w. ]{{1,30}}{_UNIT}(?:\s|$)")
WINDOW_HEADER = re.compile(r"#[\d\s]+$")
# Those of nccl-tests, perftest and IMB, whose rows begin with a size as OSU's do.
FOREIGN_HEADER = re.compile(r"#\s*(?:size\s+count|bytes\s+#)")
_ON_GPU = re.compile(
    r"-(?:CUDA|ROCM|OPENACC|SYCL|MANAGED)\b|(?:Buffer|Memory) on (?:DEVICE|MANAGED)", re.IGNORECASE
)

# Each line that the patterns above find holds one of these words, but for a window's header.
_SECTION_WORDS = ("Uni-directional", "Message Rate")
_UNIT_ENDS = ("s)", "s]", "sec)", "sec]")
_FOREIGN_WORDS = (" count ", "#bytes")
_WORDS = ("OSU", "OMB", "Datatype", "Size", "Operation", "Bytes", *_SECTION_WORDS)
_FEW = 3
_GPU_WORDS = ("-cuda", "-rocm", "-openacc", "-sycl", "-managed", "er on ", "ry on ")


@lru_cache(maxsize=64)
def names_gpu(comment: str) -> bool:
    return bool(_ON_GPU.search(comment))


def without_filler(
    lines: Sequence[str], keywords: Iterable[str], *, in_section: bool
) -> Sequence[str]:
    """Of the comments that say nothing, the parser needs only the first and the last."""
    comments = [number for number, line in enumerate(lines) if line.startswith("#")]
    if len(comments) < _FEW:
        return lines
    said = [lines[number] for number in comments]
    text = "\n".join(said).replace("\N{NO-BREAK SPACE}", " ")
    telling = lines_with((*_WORDS, *_FOREIGN_WORDS, *keywords), text)
    telling |= lines_with(_GPU_WORDS, text.casefold())
    telling |= {place for place in lines_with(_UNIT_ENDS, text) if re.search(_UNIT, said[place])}
    if any("#" in said[place][1:] for place in telling):
        return lines  # a prefix may begin with #
    whole = "\n".join(lines)
    if in_section or any(word in whole for word in _SECTION_WORDS):
        telling |= {place for place, line in enumerate(said) if WINDOW_HEADER.match(line)}
    filler = [number for place, number in enumerate(comments) if place not in telling]
    dropped = set(filler[1:-1])
    return [line for number, line in enumerate(lines) if number not in dropped]


def is_torn(comment: str) -> bool:
    """Whether it is the start of a title or of a datatype's line, and no note of someone's."""
    if len(comment) > 2 and ("# OSU MPI".startswith(comment) or "# Datatype:".startswith(comment)):
        return True
    title = TITLE.fullmatch(comment)
    is_whole = title and (title[2] or title[1].endswith("Test"))
    return not is_whole and bool(_TITLE_START.fullmatch(comment))
