"""Reads sbatch's options as sbatch does: long, short, bundled and abbreviated."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hpcconsole.backends.model import Conflict

# sbatch(1), from 22.05 to 26.05. A plugin can add more, which are passed on as they stand.
_WITH_VALUE = frozenset(
    """account acctg-freq array batch bb bbf begin chdir cluster cluster-constraint clusters comment
    constraint container container-id container-type context core-spec cores-per-socket cpu-freq
    cpus-per-gpu cpus-per-task deadline delay-boot dependency distribution error exclude export
    export-file extra extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket
    gpus-per-task gres gres-flags hint input job-name kill-on-invalid-dep licenses mail-type
    mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mem-update mincpus network nodefile
    nodelist nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket
    ntasks-per-tres open-mode output partition power prefer priority profile qos reservation
    resources segment signal sockets-per-node switches tasks-per-node thread-spec threads-per-core
    time time-min tmp tres-bind tres-per-task uid wait-all-nodes wckey wrap""".split()  # noqa: SIM905
)
# Those of these that can take a value take it only after an equals sign.
_FLAGS = frozenset(
    """consolidate-segments contiguous exclusive external get-user-env help hold ignore-pbs nice
    no-kill no-requeue oom-kill-step overcommit oversubscribe parsable propagate quiet reboot
    requeue resv-ports spread-job spread-segments stepmgr test-only usage use-min-nodes verbose
    version wait""".split()  # noqa: SIM905
)
_SYNONYMS = {"cluster": "clusters", "tasks-per-node": "ntasks-per-node"}
_LETTERS = {
    "A": "account",
    "a": "array",
    "B": "extra-node-info",
    "b": "begin",
    "C": "constraint",
    "c": "cpus-per-task",
    "D": "chdir",
    "d": "dependency",
    "e": "error",
    "F": "nodefile",
    "G": "gpus",
    "H": "hold",
    "h": "help",
    "i": "input",
    "J": "job-name",
    "k": "no-kill",
    "L": "licenses",
    "M": "clusters",
    "m": "distribution",
    "N": "nodes",
    "n": "ntasks",
    "O": "overcommit",
    "o": "output",
    "p": "partition",
    "Q": "quiet",
    "q": "qos",
    "S": "core-spec",
    "s": "oversubscribe",
    "t": "time",
    "V": "version",
    "v": "verbose",
    "W": "wait",
    "w": "nodelist",
    "x": "exclude",
}


class Option(NamedTuple):
    name: str
    """The long name, in full."""
    value: str | None
    sources: tuple[str, ...] = ()
    """Who asks for it, such as "the cluster's extra_args"."""

    @property
    def source(self) -> str:
        return " and ".join(self.sources)

    @property
    def word(self) -> str:
        return f"--{self.name}" if self.value is None else f"--{self.name}={self.value}"


def is_known(name: str) -> bool:
    return name in _WITH_VALUE or name in _FLAGS


def parse(words: Sequence[str], source: str) -> list[Option]:
    """Raises Conflict for words that are no options."""
    options: list[Option] = []
    rest = iter(words)
    for word in rest:
        if word.startswith("--") and word[2:3] not in ("", "="):
            options.append(_long(word, rest, source))
        elif word.startswith("-") and word != "-":
            options += _short(word, rest, source)
        elif options and options[-1].value is None and not is_known(options[-1].name):
            options[-1] = options[-1]._replace(value=word)  # a plugin's, given as two words
        else:
            raise Conflict(f"{source} hold '{word}', which is no option of sbatch's")
    return options


def _long(word: str, rest: Iterator[str], source: str) -> Option:
    spelled, equals, value = word.removeprefix("--").partition("=")
    name = _in_full(spelled)
    if equals:
        return Option(name, value, (source,))
    if name in _WITH_VALUE:
        return Option(name, _value_after(word, rest, source), (source,))
    return Option(name, None, (source,))


def _in_full(spelled: str) -> str:
    if not is_known(spelled):
        candidates = [name for name in _WITH_VALUE | _FLAGS if name.startswith(spelled)]
        if len(candidates) == 1:
            spelled = candidates[0]
    return _SYNONYMS.get(spelled, spelled)


def _short(word: str, rest: Iterator[str], source: str) -> Iterator[Option]:
    for position, letter in enumerate(word[1:], start=2):
        name, attached = _LETTERS.get(letter), word[position:]
        if name is None:
            raise Conflict(f"{source} hold '{word}', which is no option of sbatch's")
        if name in _WITH_VALUE:
            yield Option(name, attached or _value_after(word, rest, source), (source,))
            return
        if name == "no-kill" and attached:
            yield Option(name, attached, (source,))
            return
        yield Option(name, None, (source,))


def _value_after(word: str, rest: Iterator[str], source: str) -> str:
    value = next(rest, None)
    if value is None:
        raise Conflict(f"{source} end with {word}, which needs a value")
    return value
