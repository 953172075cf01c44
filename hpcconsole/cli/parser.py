"""The commands, and which options each takes."""

from collections.abc import Callable
from typing import NamedTuple

from hpcconsole import __version__
from hpcconsole.cli import options
from hpcconsole.cli.options import Parser
from hpcconsole.tui import SCREENS

_EXAMPLES = """\
examples:
  hpcconsole                               open the console
  hpcconsole check                         say which node, GPU or switch is bad
  hpcconsole run                           run the smoke tests
  hpcconsole run 'osu.*' --ssh login1      run the OSU suite on a cluster, over SSH
  hpcconsole run osu.bw --each pair        find the bad node or link
  hpcconsole export --table metrics -o numbers.csv

`hpcconsole COMMAND --help` says more. Exit status: 0 passed, 1 not passed, 2 bad input,
3 cluster unreachable."""


class Command(NamedTuple):
    handler: str
    """Its module under cli/ and its function, which takes the client and the arguments."""
    about: str
    example: str
    options: list[Callable[[Parser], None]]


COMMANDS = {
    "check": Command(
        "checking.check",
        "test the whole machine, and say which node, GPU or switch is bad",
        "--nodes n7",
        [options.selection, options.check, options.starting],
    ),
    "list": Command(
        "catalog.cases",
        "list the cases",
        "'osu.*'",
        [options.selection, options.listing, options.as_json],
    ),
    "run": Command(
        "running.run",
        "run cases and wait for their verdicts",
        "--tests my.toml --pack",
        [options.selection, options.run, options.starting],
    ),
    "wait": Command(
        "running.wait",
        "pick a run up again and follow it to its end",
        "",
        [options.run_name, options.wait],
    ),
    "rerun": Command(
        "running.rerun",
        "try a run's failed cases again",
        "--same-nodes",
        [options.run_name, options.rerun, options.starting],
    ),
    "cancel": Command(
        "running.cancel",
        "cancel what is left of a run",
        "",
        [options.run_name, options.cancel],
    ),
    "runs": Command("listing.runs", "list the stored runs", "", [options.as_json]),
    "show": Command(
        "showing.show",
        "summarise a run, one of its cases, or a node's past",
        "latest osu.bw",
        [options.run_name, options.show, options.as_json],
    ),
    "logs": Command("logs.logs", "print a case's output", "latest osu.bw -f", [options.logs]),
    "plot": Command(
        "plotting.plot",
        "plot a run's curves, trends or scaling",
        "--metric latency --with baseline",
        [options.run_name, options.plot],
    ),
    "export": Command(
        "stored.export",
        "write a run as CSV, JSON, JUnit, HTML or a bundle",
        "-o report.html",
        [options.run_name, options.export],
    ),
    "queue": Command(
        "listing.queue",
        "list the jobs in the queue",
        "--all",
        [options.queue, options.as_json],
    ),
    "nodes": Command(
        "listing.nodes",
        "list the nodes and their states",
        "--partition gpu",
        [options.as_json],
    ),
    "suspects": Command(
        "findings.suspects",
        "print a sweep's bad nodes as a hostlist",
        "",
        [options.run_name, options.as_json],
    ),
    "facts": Command(
        "facts.facts",
        "print what a run read of its nodes, folded by value",
        "--differing",
        [options.run_name, options.facts, options.as_json],
    ),
    "compare": Command(
        "comparing.compare",
        "say what changed between two runs",
        "previous --quiet",
        [options.compare, options.as_json],
    ),
    "pin": Command(
        "pinning.pin",
        "turn a run's figures into references, as lines for a test file",
        "-o tests/alpha.toml",
        [options.run_name, options.pin],
    ),
    "label": Command(
        "stored.label",
        "name a run, or mark it as the baseline",
        "--name before-upgrade --baseline",
        [options.run_name, options.label],
    ),
    "import": Command(
        "stored.import_files",
        "open a bundle, or make a run out of benchmarks' output files",
        "results/*.txt",
        [options.import_files],
    ),
    "prune": Command("stored.prune", "delete old runs", "--older-than 30d", [options.prune]),
    "doctor": Command(
        "doctor.doctor",
        "check the cluster, and say how to mend what is wrong",
        "--ssh login1",
        [options.doctor],
    ),
    "init": Command(
        "setup.init",
        "write a config and an example test",
        "--ssh login1 --cluster alpha",
        [],
    ),
    "undo": Command("setup.undo", "undo what a killed admin test left behind", "", [options.undo]),
    "schema": Command(
        "setup.schema", "print the JSON Schema of test files", "> tests.schema.json", []
    ),
    "completion": Command(
        "setup.completion",
        "print shell code that completes commands",
        "bash >> ~/.bashrc",
        [options.completion],
    ),
}


def _command(parser: Parser, name: str) -> Parser:
    command = COMMANDS[name]
    parser.description = f"{command.about[0].upper()}{command.about[1:]}."
    parser.epilog = f"example:\n  hpcconsole {name} {command.example}".rstrip()
    parser.set_defaults(handler=command.handler)
    # Every command takes the cluster options, so that a script can pass one set to them all.
    for add in (*command.options, options.tests, options.debug, options.cluster):
        add(parser)
    return parser


def for_command(name: str, *, helps: bool = True) -> Parser:
    return _command(Parser(prog=f"hpcconsole {name}", helps=helps), name)


def for_console(*, with_commands: bool) -> Parser:
    """Building every command's parser costs more than the console can spare at start-up."""
    about = "Test HPC clusters. With no command, opens the console."
    parser = Parser(
        helps=with_commands,
        prog="hpcconsole",
        usage="%(prog)s [COMMAND] [options]",
        description=about,
    )
    parser.epilog = _EXAMPLES
    parser.set_defaults(handler="main.console")
    parser.add_argument("--version", action="version", version=f"hpcconsole {__version__}")
    parser.add_argument(
        "--screen",
        type=str.lower,
        choices=SCREENS,
        metavar="NAME",
        help=f"start on: {', '.join(SCREENS)}",
    )
    if with_commands:
        commands = parser.add_subparsers(title="commands", metavar="", prog="hpcconsole")
        for name, command in COMMANDS.items():
            _command(commands.add_parser(name, help=command.about), name)
    options.tests(parser)
    options.debug(parser)
    options.cluster(parser)
    return parser
