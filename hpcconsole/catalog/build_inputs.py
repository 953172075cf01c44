"""Which parameters and variables a test's `build` uses. It runs once for each set of their values.

The build is given no others, so a value that is missed here cannot reach another case's build.
"""

import fnmatch
import io
import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.catalog.spec import Spec

_LARGEST_SCRIPT = 4 << 20
_READ = lazy_regex(
    r"(?:\$[{(]*[#!]?|\$?ENV\{|ENV(?:IRON)?\[\W*|environ\W+(?:get\W+)?|getenv\W+|ifn?def +"
    r"|printenv +\W?|\[ +(?:! +)?-v +)(\w+)"
)
_ARITHMETIC = lazy_regex(r"\(\((.*?)\)\)")
_WORD = lazy_regex(r"[\w.+-]+")
_GLOB = lazy_regex(r"[\w.+*?-]*[*?][\w.+*?-]*")
# Build tools find these by themselves.
_OF_BUILDS = lazy_regex(r"(GNU)?makefile|CMakeLists\.txt|meson\.build|setup\.py|SConstruct", re.I)
_COMPILED = lazy_regex(r"\.(c|cc|cpp|cxx|h|hh|hpp|cu|cuh|hip|f|f\d\d|go|rs)$", re.IGNORECASE)
# Build tools read these without being told to.
_OF_TOOLS = lazy_regex(
    r"CC|CXX|FC|F77|F90|CPP|LD|AR|\w*(FLAGS|LIBS|PATH)|\w+_(CC|CXX|FC|HOME|ROOT|PREFIX)"
    r"|(CMAKE|NVCC|CRAY|PE)_\w+|CUDAARCHS|CUDACXX"
)
# Runtimes read these, and no compiler does.
_OF_RUNTIMES = lazy_regex(
    r"(OMP|GOMP|KMP|UCX|NCCL|RCCL|FI|OMPI_MCA|PMIX|MV2|MPIR_CVAR)_\w+|\w+_NUM_THREADS"
)
# A script or a makefile that is not among the test's files, and so may read anything.
_RUNS_FROM_ELSEWHERE = lazy_regex(
    r"(^|[;&|(]|\b(source|bash|sh|python3?|launch|cd|pushd|cmake) |\bmake\b.* -[Cf] ?)\s*(\. +)?"
    r"[\"']?(/(?!(usr/)?bin/)|~|\$\{?\w+\}?\"?/)",
    re.MULTILINE,
)


def names_read(text: str) -> set[str]:
    """The variables that a script or a makefile reads."""
    names = set(_READ.findall(text))
    for formula in _ARITHMETIC.findall(text):
        names.update(re.findall(r"\w+", formula))
    return {name for name in names if name.isidentifier() and name.isascii()}


def read_by_files(spec: Spec, archive: bytes) -> set[str]:
    """The variables read by the test's files, but for the files that only its commands use."""
    scripts = _scripts(archive)
    commands = "\n".join([*(program.command for program in spec.programs), spec.cleanup])
    unclaimed = scripts.keys() - _named_from(commands, scripts)
    globs = [glob for glob in _GLOB.findall(spec.build) if glob.strip("*?")]
    globbed = [name for glob in globs for name in fnmatch.filter(scripts, glob)]
    start = "\n".join([spec.build, *unclaimed, *globbed, *filter(_OF_BUILDS.fullmatch, scripts)])
    return {name for file in _named_from(start, scripts) for name in names_read(scripts[file])}


def read_unseen(spec: Spec, params: Iterable[str]) -> set[str]:
    """The parameters that the build may read though nothing in the test shows it."""
    if _RUNS_FROM_ELSEWHERE.search(spec.build):
        return set(params)
    return set(filter(_OF_TOOLS.fullmatch, params))


def used_env(spec: Spec, read: set[str]) -> dict[str, str]:
    """`read` has the names that the build, its files and the cluster's setup read."""
    return {
        name: value
        for name, value in spec.env.items()
        if name in read or not _OF_RUNTIMES.fullmatch(name)
    }


def _scripts(archive: bytes) -> dict[str, str]:
    """The text of the files that could be scripts, by their names without folders."""
    import tarfile

    scripts: dict[str, str] = {}
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            if not member.isfile() or _COMPILED.search(member.name):
                continue
            file = tar.extractfile(member)
            data = file.read(_LARGEST_SCRIPT) if file else b""
            if b"\0" not in data:
                name = PurePath(member.name).name
                scripts[name] = f"{scripts.get(name, '')}\n{data.decode(errors='replace')}"
    return scripts


def _named_from(text: str, scripts: Mapping[str, str]) -> set[str]:
    """The scripts that the text names, those that they name, and so on."""
    found: set[str] = set()
    unread = [text]
    while unread:
        named = {word for word in _WORD.findall(unread.pop()) if word in scripts} - found
        found |= named
        unread += [scripts[name] for name in named]
    return found
