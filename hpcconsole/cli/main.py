# PYTHON_ARGCOMPLETE_OK
"""The entry point: finds the command, and turns errors into messages and exit statuses."""

from __future__ import annotations

import atexit
import errno
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from hpcconsole.base.errors import BadInput, Problem, describe, did_you_mean

if TYPE_CHECKING:
    from argparse import Namespace

    from hpcconsole.api import Client


def program() -> NoReturn:
    """`main` as a whole process, which ends without taking its objects apart one by one."""
    status = None

    @atexit.register  # the first, so it runs after all others, and once the threads have ended
    def leave() -> None:
        if status is not None:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                with suppress(OSError):
                    stream.flush()
            os._exit(status)

    _open_closed_streams()
    status = main()
    sys.exit(status)


def _open_closed_streams() -> None:
    """After `>&-` Python has no such stream, and the next file opened would take its number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)  # the lowest that is free
            os.set_inheritable(descriptor, True)  # noqa: FBT003
            setattr(sys, name, os.fdopen(descriptor, mode))


def main(argv: Sequence[str] | None = None) -> int:
    # Imports and stored runs make objects that live on; at the default of 700, looking for
    # garbage among them takes a fifth of start-up and half of opening a large run. So this module
    # leaves its imports until after here.
    gc.set_threshold(100_000, 50, 100)
    from hpcconsole.cli.terminal import warn

    _go_without_pydantic_plugins()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        args = _parse(list(sys.argv[1:] if argv is None else argv))
        status = _call(args)
        sys.stdout.flush()
    except Problem as error:
        warn(f"hpcconsole: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Or else Python's last flush complains.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT) and not error.filename:
            error.filename = "standard output"  # a failed write to any file names that file
        warn(f"hpcconsole: {describe(error)}.")
        return 1
    return status


def _go_without_pydantic_plugins() -> None:
    """Looking for them reads a file of every installed package, which is slow on a shared disk."""
    name = "PYDANTIC_DISABLE_PLUGINS"
    if name not in os.environ:
        os.environ[name] = "__all__"
        os.unsetenv(name)  # it stays in os.environ, but no job inherits it


def _call(args: Namespace) -> int:
    from hpcconsole import config
    from hpcconsole.api import Client
    from hpcconsole.cli import terminal
    from hpcconsole.cli.logged import logged
    from hpcconsole.cli.options import flags_of

    module, _, name = args.handler.partition(".")
    client = Client(args.cluster, flags_of(args), args.tests, terminal.user())
    with logged(args.handler, debug=args.debug), config.choosing(args.config), client:
        if args.handler != "setup.init":  # which makes the file
            config.require_chosen_file()
        command = getattr(importlib.import_module(f"hpcconsole.cli.{module}"), name)
        status: int = command(client, args)
    return status


def _parse(words: list[str]) -> Namespace:
    from hpcconsole.cli import parser

    if "_ARGCOMPLETE" in os.environ:
        from hpcconsole.cli.setup import complete

        complete(parser.for_console(with_commands=True))
    helps = bool({"-h", "--help"} & set(words))
    if words and words[0] in parser.COMMANDS:
        return parser.for_command(words[0], helps=helps).parse_intermixed_args(words[1:])
    if words[:1] == ["help"]:
        return _parse([*words[1:2], "--help"])
    if words and not words[0].startswith("-"):
        mend = did_you_mean(words[0], parser.COMMANDS) or " See `hpcconsole --help`."
        raise BadInput(f"There is no command '{words[0]}'.{mend}")
    console = parser.for_console(with_commands=helps)
    args, rest = console.parse_known_args(words)
    if rest and rest[0] in parser.COMMANDS:
        raise BadInput(
            f"Options go after the command, as in `hpcconsole {rest[0]} {words[0]} ...`."
        )
    return console.parse_args(words) if rest else args


def console(client: Client, args: Namespace) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput("The console needs a terminal. `hpcconsole --help` lists the commands.")
    from hpcconsole.tui.start import start

    return start(client.cluster_name, client.flags, client.tests, args.screen)
