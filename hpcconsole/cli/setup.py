"""init, undo, schema and completion."""

import json
import re
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from hpcconsole import config
from hpcconsole.api.options import BY_KEY
from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput, Problem
from hpcconsole.cli import common, terminal
from hpcconsole.cli.terminal import say, say_json

_HINTS: dict[str, Any] = {
    "ssh": "login1",
    "account": "my-project",
    "qos": "normal",
    "reservation": "maintenance",
    "setup": "module load openmpi",
    "launcher": "srun --mpi=pmix",
    "osu_dir": "/opt/osu",
    "max_jobs": 1000,
}


def init(args: Namespace) -> int:
    default, known = config.read_clusters()
    flags = common.flags_of(args)
    settings = config.with_flags(config.Settings(), flags)
    with common.connections() as clusters:
        cluster = clusters.get(settings, ask=True)
        partition = cluster.partition(settings.partition, settings.reservation)
    name = args.cluster or cluster.backend.config.get("ClusterName") or cluster.host.split(".")[0]
    path = paths.user_config() / config.FILE_NAME
    if name in known:
        raise BadInput(f"{path} already has [clusters.{name}]. Edit it, or pass --cluster NEWNAME.")
    values = {key: getattr(settings, key) for key in flags}
    values |= {key: f"{values[key]}s" for key in ("poll_interval", "output_wait") if key in values}
    values |= {"scheduler": cluster.backend.name, "workdir": cluster.workdir}
    hints = _HINTS | {"partition": partition.name}
    lines = [f"[clusters.{name if re.fullmatch(r'[A-Za-z0-9_-]+', name) else _toml(name)}]"]
    for key, about in config.KEYS.items():
        if key in values or key in hints:
            setting = f"{key} = {_toml(values.get(key, hints.get(key)))}"
            lines += [f"# {about}", setting if key in values else f"# {setting}", ""]
    before = path.read_text("utf-8-sig") if path.exists() else ""
    first = f"default_cluster = {_toml(next(iter(known), name))}\n" * (not default)
    (path.parent / "tests").mkdir(parents=True, exist_ok=True)
    paths.write_whole(path.resolve(), f"{first}{before}\n".encode() + "\n".join(lines).encode())
    say(f"Added the {cluster.backend.name} cluster '{name}' to {path}")
    example = path.parent / "tests" / "example.toml"
    if not example.exists():
        paths.write_whole(example, Path(__file__).with_name("example.toml").read_bytes())
        say(f"Wrote an example test to {example}")
    paths.write_whole(path.parent / "tests.schema.json", json.dumps(_schema()).encode())
    which = f" --cluster {name}" * bool(known)
    say(f"Next: `hpcconsole doctor{which}`, then `hpcconsole run example{which}`.")
    return 0


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON's strings and arrays are TOML's too


def undo(args: Namespace) -> int:
    from hpcconsole.engine import admin

    with common.connected(args) as cluster:
        left = admin.holder(cluster)
        if not left:
            say("Nothing to undo.")
        elif not left.dead:
            raise Problem(str(left))
        elif args.yes or terminal.confirm(f"{left} Undo them now?"):
            say(admin.undo(cluster) + "Undone.")
        else:
            raise BadInput(f"{left} Pass --yes to undo them.")
    return 0


def _schema() -> dict[str, Any]:
    from hpcconsole.catalog.spec import Spec

    test = Spec.model_json_schema()
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "hpcconsole test file",
        "$defs": test.pop("$defs"),
        "type": "object",
        "properties": {"tests": {"type": "object", "additionalProperties": test}},
        "additionalProperties": False,
    }


def schema(args: Namespace) -> int:
    say_json(_schema())
    return 0


def completion(args: Namespace) -> int:
    from argcomplete.shell_integration import shellcode

    print(shellcode(["hpcconsole"], shell=args.shell))
    return 0


def complete(parser: ArgumentParser) -> None:
    import argcomplete
    from argcomplete.completers import FilesCompleter

    def names(action: Any, parsed_args: Namespace, **rest: Any) -> list[str]:
        from hpcconsole.catalog.load import load
        from hpcconsole.store import folders

        if action.dest in BY_KEY and BY_KEY[action.dest].words:
            return list(BY_KEY[action.dest].words)
        with suppress(Problem):
            if action.dest == "selectors":
                return list(load(parsed_args.tests).tests)
            if action.dest in ("run", "old", "new", "others"):
                return ["latest", "baseline", *islice(common.scope_of(parsed_args).ids(), 50)]
            if action.dest == "case":
                folder = common.scope_of(parsed_args).find(parsed_args.run)
                return list(folders.Stored(folder).run.by_id)[:1000]
            if action.dest == "cluster":
                return list(config.read_clusters()[1])
        return list(FilesCompleter()(**rest))

    argcomplete.autocomplete(parser, default_completer=names)  # type: ignore[arg-type]
