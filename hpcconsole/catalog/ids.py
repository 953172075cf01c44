"""Case ids: `test`, `test:k=v,k=v`, and `@nodes` at the end in a sweep."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote, unquote

from hpcconsole.base import hostlist

_MOST_SPELLED_OUT = 8
# Escaped so that an id is one word, and no two cases share one.
_SPECIAL = re.compile(r"[^!-~\w]|[,@]|%(?=[0-9A-Fa-f]{2})")


def case_id(test: str, params: Mapping[str, str], nodes: Sequence[str] = ()) -> str:
    text = test
    if params:
        text += ":" + ",".join(map(_setting, sorted(params.items())))
    if len(nodes) > _MOST_SPELLED_OUT:
        return f"{text}@{hostlist.fold(nodes)}"
    return f"{text}@{','.join(nodes)}" if nodes else text


def _setting(param: tuple[str, str]) -> str:
    key, value = param
    if not value.isalnum():
        value = _SPECIAL.sub(_escaped, value)
    return f"{key}={value}"


def _escaped(found: re.Match[str]) -> str:
    return quote(found[0], safe="", errors="surrogateescape")


def split_id(text: str) -> tuple[str, dict[str, str], str]:
    """The test's name, the parameters and the hostlist."""
    rest, _, nodes = text.partition("@")
    name, _, settings = rest.partition(":")
    params = {}
    for setting in filter(None, settings.split(",")):
        key, _, value = setting.partition("=")
        params[key] = unquote(value, errors="surrogateescape")
    return name, params, nodes
