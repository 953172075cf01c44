"""Which of a folder's per-node outputs are the same test, and so can be compared."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.ids import case_id
from hpcconsole.store.events import NewCase


class Program(NamedTuple):
    """What wrote a file, as far as its text tells."""

    reader: str = ""
    benchmark: str = ""


def node_of(name: str) -> str:
    node = PurePath(name).name.partition(".")[0]
    try:
        if hostlist.expand(node) == (node,):
            return node
    except ValueError:
        pass
    raise BadInput(f"{name}: with --each node, a file's name up to its first dot names the node.")


def cases_for(names: Sequence[str], programs: Sequence[Program]) -> list[NewCase]:
    """A case a file. Each one's test, and the digest of its definition, is its reader's name."""
    nodes = [node_of(name) for name in names]
    _refuse_nodes_named_later(names, nodes)
    labels = _labels(names, nodes)
    programs = _with_guesses(programs, labels)
    # Where a node has several outputs of one program, the rest of their names tells them apart.
    files_a_node = Counter(zip(nodes, programs, strict=True))
    several = {program for (_, program), number in files_a_node.items() if number > 1}
    seen: Counter[str] = Counter()
    cases = []
    for node, program, label in zip(nodes, programs, labels, strict=True):
        params = {"benchmark": program.benchmark} if program.benchmark else {}
        if program in several:
            params["file"] = label
        name = case_id(program.reader, params, [node])
        seen[name] += 1
        if seen[name] > 1:
            name = case_id(program.reader, {**params, "repeat": str(seen[name])}, [node])
        cases.append(NewCase(name, params, program.reader, (node,)))
    return cases


def _refuse_nodes_named_later(names: Sequence[str], nodes: Sequence[str]) -> None:
    """Files such as stream.n1.txt would be taken for repeats on one node, and hide a slow one."""
    if any(character.isdigit() for node in nodes for character in node):
        return
    later_parts = (part for name in names for part in PurePath(name).name.split(".")[1:])
    like_hosts = {part for part in later_parts if re.search(r"[A-Za-z][-_]?\d", part)}
    if len(like_hosts) > len(set(nodes)):
        raise BadInput(
            f"{names[0]}: with --each node, a file's name up to its first dot names the node, and "
            f"here that is '{nodes[0]}' for several files. Rename them as in {min(like_hosts)}.txt."
        )


def _labels(names: Sequence[str], nodes: Sequence[str]) -> list[str]:
    """Each name without its node, and without numbers that only that node has, such as job ids."""
    labels = []
    for name, node in zip(names, nodes, strict=True):
        *folders, file = PurePath(name).parts
        kept = [folder for folder in folders if folder != node]
        labels.append("/".join([*kept, file.removeprefix(node).removeprefix(".")]))
    # An ending such as .txt or .out matters only where it alone tells a node's files apart.
    stems = [re.sub(r"(^|[./])(txt|out|log)$", "", label) for label in labels]
    if len(set(zip(nodes, stems, strict=True))) == len(set(zip(nodes, labels, strict=True))):
        labels = stems
    sharing = Counter(labels)
    return [label if sharing[label] > 1 else re.sub(r"\d+", "N", label) for label in labels]


def _with_guesses(programs: Sequence[Program], labels: Sequence[str]) -> list[Program]:
    """A program that crashed at once leaves no sign of itself. It was that of the like files."""
    known: dict[str | None, Counter[Program]] = defaultdict(Counter)
    for program, label in zip(programs, labels, strict=True):
        if program.reader:
            known[label][program] += 1
            known[None][program] += 1
    if not known:
        raise BadInput("No reader knows any of these files. Name their format with --reader.")
    usual = {label: counts.most_common(1)[0][0] for label, counts in known.items()}
    guesses = [usual.get(label, usual[None]) for label in labels]
    return [
        guess if program in (Program(), Program(guess.reader)) else program
        for program, guess in zip(programs, guesses, strict=True)
    ]
