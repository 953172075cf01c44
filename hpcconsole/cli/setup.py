"""init, undo, schema and completion."""

from __future__ import annotations

import json
import re
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpcconsole import config
from hpcconsole.api import Client
from hpcconsole.api.options import BY_KEY
from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput, Problem
from hpcconsole.cli import terminal
from hpcconsole.cli.options import flags_of
from hpcconsole.cli.terminal import say, say_json

if TYPE_CHECKING:
    from hpcconsole.api.connection import Connection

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


def init(client: Client, args: Namespace) -> int:
    default, known = config.read_clusters()
    cluster = client.connect(config.with_flags(config.Settings(), client.flags))
    name = args.cluster or cluster.own_name
    section = _section(name, cluster, client.flags)
    path = config.own_file()
    if name in known:
        raise BadInput(f"{path} already has [clusters.{name}]. Edit it, or pass --cluster NEWNAME.")
    text = path.read_text("utf-8-sig") if path.exists() else ""
    if not default:
        text = f"default_cluster = {_toml(next(iter(known), name))}\n{text}"
    (path.parent / "tests").mkdir(parents=True, exist_ok=True)
    paths.write_whole(path.resolve(), f"{text}\n{section}".encode())
    say(f"Added the {cluster.scheduler} cluster '{name}' to {path}")
    example = path.parent / "tests" / "example.toml"
    if not example.exists():
        paths.write_whole(example, Path(__file__).with_name("example.toml").read_bytes())
        say(f"Wrote an example test to {example}")
    paths.write_whole(path.parent / "tests.schema.json", json.dumps(_schema()).encode())
    which = f" --config {shlex.quote(args.config)}" if args.config else ""
    if known:
        which += f" --cluster {name}"
    say(f"Next: `hpcconsole doctor{which}`, then `hpcconsole run example{which}`.")
    return 0


def _section(name: str, cluster: Connection, given: Iterable[str]) -> str:
    """What was given or detected, and as comments, the keys that most sites go on to set."""
    values = {key: getattr(cluster.settings, key) for key in given}
    for key in values.keys() & {"poll_interval", "output_wait"}:
        values[key] = f"{values[key]}s"
    values |= {"scheduler": cluster.scheduler, "workdir": cluster.workdir}
    hints = _HINTS | {"partition": cluster.partition().name}
    lines = [f"[clusters.{name if re.fullmatch(r'[A-Za-z0-9_-]+', name) else _toml(name)}]"]
    for key, about in config.KEYS.items():
        if key in values:
            lines += [f"# {about}", f"{key} = {_toml(values[key])}", ""]
        elif key in hints:
            lines += [f"# {about}", f"# {key} = {_toml(hints[key])}", ""]
    return "\n".join(lines)


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON's strings and arrays are TOML's too


def undo(client: Client, args: Namespace) -> int:
    cluster = client.connect()
    left = cluster.admin_test()
    if not left:
        say("Nothing to undo.")
    elif not left.dead:
        raise Problem(str(left))
    elif args.yes or terminal.confirm(f"{left} Undo them now?"):
        say(cluster.undo_admin_test() + "Undone.")
    else:
        raise BadInput(f"{left} Pass --yes to undo them.")
    return 0


def _schema() -> dict[str, Any]:
    from hpcconsole.catalog.schema import of_test_files

    return of_test_files()


def schema(client: Client, args: Namespace) -> int:
    say_json(_schema())
    return 0


def completion(client: Client, args: Namespace) -> int:
    from argcomplete.shell_integration import shellcode

    print(shellcode(["hpcconsole"], shell=args.shell))
    return 0


def complete(parser: ArgumentParser) -> None:
    import argcomplete
    from argcomplete.completers import FilesCompleter

    def names(action: Any, parsed_args: Namespace, **rest: Any) -> list[str]:
        with suppress(Problem), config.choosing(parsed_args.config):
            words = _words_for(action.dest, parsed_args)
            if words is not None:
                return words
        return list(FilesCompleter()(**rest))

    argcomplete.autocomplete(parser, default_completer=names)  # type: ignore[arg-type]


def _words_for(argument: str, args: Namespace) -> list[str] | None:
    """None for an argument that may be a file's name."""
    client = Client(args.cluster, flags_of(args), args.tests)
    if argument in BY_KEY:
        return list(BY_KEY[argument].words)
    if argument == "selectors":
        return list(client.catalog().tests)
    if argument in ("run", "old", "new", "others"):
        return ["latest", "previous", "baseline", *islice(client.runs.scope.ids(), 50)]
    if argument == "case":
        return list(client.runs.find(args.run).run.by_id)[:1000]
    if argument == "cluster":
        return client.cluster_names()
    return None
