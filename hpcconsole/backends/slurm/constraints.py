"""The expressions that --constraint takes."""

import re
from collections.abc import Collection

_TOKEN = re.compile(r"[&,|()\[\]]|[^&,|()\[\]]+")
_INNERMOST = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def both(first: str, second: str) -> str | None:
    """One expression that asks for the two, or None where Slurm's grammar has none."""
    if "[" in first and "[" in second:
        return None
    terms = []
    for expression in (first, second):
        if "|" not in _INNERMOST.sub("", expression):
            terms.append(expression)
        elif re.search(r"[(\[*]", expression):
            return None  # parentheses can hold neither each other nor counts
        else:
            terms.append(f"({expression})")
    return "&".join(terms)


def allows(expression: str, features: Collection[str], nodes: int) -> bool:
    """Whether a node with these features can be one of a job's nodes.

    Slurm goes from left to right, with no precedence between & and |.
    """
    if "*" in expression and nodes > 1:
        return True  # a count can be met by the job's other nodes
    outer: list[tuple[bool, str]] = []
    result, operator = True, "&"
    for token in _TOKEN.findall("".join(expression.split())):
        if token in "&,|":
            operator = token
            continue
        if token in "([":
            outer.append((result, operator))
            result, operator = True, "&"
            continue
        if token.startswith("*"):
            continue  # the count of the group before it
        if token in ")]" and outer:
            term = result
            result, operator = outer.pop()
        else:
            term = token.partition("*")[0] in features
        result = (result or term) if operator == "|" else (result and term)
    return result
