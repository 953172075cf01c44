"""Reads NVIDIA CloudAI's OSUBench test and scenario files as tests."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput, did_you_mean, in_file
from hpcconsole.base.tomlfile import Table

_SAME_NAME = ("benchmark", "message_size", "iterations", "warmup", "mem_limit", "full")
_TEST_KEYS = {
    "name",
    "description",
    "test_template_name",
    "cmd_args",
    "extra_env_vars",
    "extra_container_mounts",
    "extra_cmd_args",
}
_ENTRY_KEYS = {
    "id",
    "test_name",
    "num_nodes",
    "nodes",
    "exclude_nodes",
    "time_limit",
    "iterations",
    "extra_srun_args",
    "dependencies",
}


def recognises(document: Table) -> bool:
    return "test_template_name" in document or isinstance(document.get("Tests"), list)


def convert(documents: dict[Path, Table], notes: list[str]) -> Iterator[tuple[Path, str, Table]]:
    """Each test's file, name and table. One that a scenario uses runs only as that says."""
    tests = {str(doc.get("name")): doc for doc in documents.values() if "Tests" not in doc}
    used = {
        str(entry.get("test_name"))
        for document in documents.values()
        for entry in document.get("Tests", [])
        if isinstance(entry, dict)
    }
    for path, document in documents.items():
        with in_file(path):
            yield from _File(path, notes).convert(document, tests, used)


def _name(*parts: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", ".".join(parts))


class _File:
    def __init__(self, path: Path, notes: list[str]) -> None:
        self.path = path
        self.notes = notes

    def convert(
        self, document: Table, tests: Table, used: set[str]
    ) -> Iterator[tuple[Path, str, Table]]:
        """`tests` are those of all files, by name, and `used` the names that a scenario runs."""
        try:
            if "Tests" in document:
                yield from self.scenario(document, tests)
            elif document["name"] not in used and self.is_osu(document):
                self.note_rest(document, _TEST_KEYS)
                yield self.path, _name(document["name"]), self.test(document)
        except KeyError as error:
            raise BadInput(f"{self.path}: {error.args[0]}: this key is required.") from None
        except (TypeError, AttributeError, ValueError) as error:
            raise BadInput(f"{self.path}: not a valid CloudAI file: {error}.") from None

    def note(self, key: str, why: str) -> None:
        self.notes.append(f"{self.path}: {key} is not honoured: {why}.")

    def note_rest(self, table: Table, known: set[str]) -> None:
        for key in sorted(table.keys() - known):
            self.note(key, "hpcconsole has no counterpart")

    def is_osu(self, test: Table) -> bool:
        template = test["test_template_name"]
        if template != "OSUBench":
            self.note(f'test_template_name = "{template}"', "only OSUBench tests are loaded")
        return bool(template == "OSUBench")

    def test(self, test: Table) -> Table:
        args = dict(test["cmd_args"])
        osu = {key: args.pop(key) for key in (*_SAME_NAME, "benchmarks_dir") if key in args}
        image = args.pop("docker_image_url")
        table: Table = {
            "description": test.get("description", ""),
            "tags": ["cloudai", "osu"],
            "osu": osu,
            "container": {"image": image, "mounts": test.get("extra_container_mounts", [])},
            "resources": {"nodes": 2, "exclusive": True},
            "matrix": {},
            "env": {},
        }
        for key in ("iterations", "warmup", "mem_limit"):
            if key in osu:
                osu[key] = _swept(table, key, osu[key])
        osu["extra_args"] = _extra_args(table, args, test.get("extra_cmd_args", {}))
        for key, value in test.get("extra_env_vars", {}).items():
            if "$" in str(value):
                self.note(f"the $ in extra_env_vars.{key}", "values are not expanded by a shell")
            table["env"][key] = _swept(table, key, _unquoted(value))
        return table

    def scenario(self, scenario: Table, tests: Table) -> Iterator[tuple[Path, str, Table]]:
        self.note_rest(scenario, {"name", "Tests"})
        entries = {entry["id"]: self._merged(entry, tests) for entry in scenario["Tests"]}
        entries = {key: entry for key, entry in entries.items() if self.is_osu(entry)}
        for key, entry in entries.items():
            self.note_rest(entry, _TEST_KEYS | _ENTRY_KEYS)
            table = self.test(entry)
            self._place(table, entry)
            if (repeats := int(entry.get("iterations", 1))) > 1:
                table["matrix"]["repeat"] = list(range(1, min(repeats, 1_000_000) + 1))
            table["needs"] = []
            for link in entry.get("dependencies", []):
                if link["type"] == "start_post_comp" and link["id"] in entries:
                    table["needs"].append(_name(scenario["name"], link["id"]))
                else:
                    why = "only start_post_comp on an OSUBench test has a counterpart"
                    self.note(f"the dependency {link['type']} of {key}", why)
            yield self.path, _name(scenario["name"], key), table

    def _merged(self, entry: Table, tests: Table) -> Table:
        if "test_name" not in entry:
            return entry
        name = entry["test_name"]
        if name not in tests:
            mend = did_you_mean(name, tests) or " Pass its file or folder with --tests as well."
            raise BadInput(f"{self.path}: test_name: no CloudAI test is named '{name}'.{mend}")
        base: Table = tests[name]
        tables = ("cmd_args", "extra_env_vars")
        return base | entry | {key: base.get(key, {}) | entry.get(key, {}) for key in tables}

    def _place(self, table: Table, entry: Table) -> None:
        resources = table["resources"]
        resources["nodes"] = _swept(table, "num_nodes", entry.get("num_nodes") or 1)
        resources["extra_args"] = []
        if limit := entry.get("time_limit"):
            resources["time"] = _time(limit)
        excluded = hostlist.expand(",".join(entry.get("exclude_nodes", [])))
        wanted = entry.get("nodes", [])
        if any(":" in name for name in wanted):
            self._place_by_group(table, wanted)
        elif wanted:
            nodes = set(hostlist.expand(",".join(wanted))) - set(excluded)
            if not nodes:
                raise ValueError(f"exclude_nodes leaves none of the nodes of {entry['id']}")
            _set_node_count(table, len(nodes))
            resources["extra_args"].append(f"--nodelist={hostlist.fold(nodes)}")
        if excluded:
            resources["extra_args"].append(f"--exclude={hostlist.fold(excluded)}")
        table["launch_args"] = shlex.split(entry.get("extra_srun_args", ""))

    def _place_by_group(self, table: Table, wanted: list[str]) -> None:
        """Of partition:group:count, only the group needs CloudAI's system file."""
        groups = [re.fullmatch(r"([^:]+):[^:]+:(\d+)", name) for name in wanted]
        partitions = {group[1] for group in groups if group}
        if not all(groups) or len(partitions) > 1:
            self.note("nodes", "this choice of groups needs CloudAI's system file")
            return
        self.note("the group in nodes", "its members are in CloudAI's system file")
        table["resources"]["partition"] = partitions.pop()
        _set_node_count(table, sum(int(group[2]) for group in groups if group))


def _extra_args(table: Table, cmd_args: Table, extra_cmd_args: Table) -> list[str]:
    """OSU's options for the keys that have no counterpart of ours."""
    words = []
    for key, value in cmd_args.items():
        if value is not False:
            words.append("--" + key.replace("_", "-"))
        if not isinstance(value, bool):
            words += shlex.split(_swept(table, key, value))
    for key, value in extra_cmd_args.items():
        # An optional value, as of --tail-lat, counts only after an equals sign.
        separator = "=" if key.startswith("--") and value != "" else " "
        words += shlex.split(f"{key}{separator}{value}")
    return words


def _set_node_count(table: Table, count: int) -> None:
    """`nodes` overrules `num_nodes`, also a list of them."""
    table["resources"]["nodes"] = count
    table["matrix"].pop("num_nodes", None)


def _time(limit: Any) -> Any:
    """CloudAI reads 01:30 as hours and minutes, where Slurm and our own tests read minutes."""
    if found := re.fullmatch(r"(\d+):(\d+)(?::(\d+))?", str(limit).strip()):
        return "{}h{}m{}s".format(*found.groups("0"))
    return limit


def _unquoted(value: Any) -> Any:
    """CloudAI writes `export NAME=VALUE` as it is, so a shell takes off the value's quotes."""
    if isinstance(value, list):
        return [_unquoted(each) for each in value]
    if isinstance(value, str) and re.fullmatch(r"(['\"])(?:(?!\1).)*\1", value):
        return value[1:-1]
    return value


def _swept(table: Table, key: str, value: Any) -> str:
    """The value as text. CloudAI sweeps over any list, so a list becomes an axis of the matrix."""
    if not isinstance(value, list):
        return str(value).replace("${", "$${")
    table["matrix"][key] = value
    return f"${{{key}}}"
