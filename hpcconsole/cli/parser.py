"""The commands, and which options each takes."""

from collections.abc import Callable

from hpcconsole import __version__
from hpcconsole.cli import options
from hpcconsole.cli.options import Parser
from hpcconsole.tui import SCREENS

_EXAMPLES = """\
examples:
  hpcconsole                               open the console
  hpcconsole run                           run the smoke tests
  hpcconsole run 'osu.*' --ssh login1      run the OSU suite on a cluster, over SSH
  hpcconsole run osu.bw --each pair        find the bad node or link
  hpcconsole export --table metrics -o numbers.csv

`hpcconsole COMMAND --help` says more. Exit status: 0 passed, 1 not passed, 2 bad input,
3 cluster unreachable."""


# Each command: its function under cli/, what it does, an example, and its options.
COMMANDS: dict[str, tuple[str, str, str, list[Callable[[Parser], None]]]] = {
    "list": ("listing.cases", "list the cases", "'osu.*'", [options.selection, options.as_json]),
    "run": (
        "running.run",
        "run cases and wait for their verdicts",
        "--tests my.toml --pack",
        [options.selection, options.run, options.starting],
    ),
    "wait": (
        "running.wait",
        "pick a run up again and follow it to its end",
        "",
        [options.run_name, options.wait],
    ),
    "rerun": (
        "running.rerun",
        "try a run's failed cases again",
        "--same-nodes",
        [options.run_name, options.rerun, options.starting],
    ),
    "cancel": (
        "running.cancel",
        "cancel what is left of a run",
        "",
        [options.run_name, options.cancel],
    ),
    "runs": ("listing.runs", "list the stored runs", "", [options.as_json]),
    "show": (
        "showing.show",
        "summarise a run, or one of its cases",
        "latest osu.bw",
        [options.run_name, options.show, options.as_json],
    ),
    "logs": ("logs.logs", "print a case's output", "latest osu.bw -f", [options.logs]),
    "plot": (
        "plotting.plot",
        "plot a run's curves",
        "--metric latency --with baseline",
        [options.run_name, options.plot],
    ),
    "export": (
        "stored.export",
        "write a run as CSV, JSON, JUnit or HTML",
        "-o report.html",
        [options.run_name, options.export],
    ),
    "queue": (
        "listing.queue",
        "list the jobs in the queue",
        "--all",
        [options.queue, options.as_json],
    ),
    "nodes": (
        "listing.nodes",
        "list the nodes and their states",
        "--partition gpu",
        [options.as_json],
    ),
    "suspects": (
        "showing.suspects",
        "print a sweep's bad nodes as a hostlist",
        "",
        [options.run_name, options.as_json],
    ),
    "compare": (
        "showing.compare",
        "say what changed between two runs",
        "baseline latest",
        [options.compare, options.as_json],
    ),
    "label": (
        "stored.label",
        "name a run, or mark it as the baseline",
        "--name before-upgrade --baseline",
        [options.run_name, options.label],
    ),
    "import": (
        "stored.import_files",
        "make a run out of OSU output files",
        "results/*.txt",
        [options.import_files],
    ),
    "prune": ("stored.prune", "delete old runs", "--older-than 30d", [options.prune]),
    "doctor": (
        "doctor.doctor",
        "check the cluster, and say how to mend what is wrong",
        "--ssh login1",
        [options.doctor],
    ),
    "init": (
        "setup.init",
        "write a config and an example test",
        "--ssh login1 --cluster alpha",
        [],
    ),
    "undo": ("setup.undo", "undo what a killed admin test left behind", "", [options.undo]),
    "schema": ("setup.schema", "print the JSON Schema of test files", "> tests.schema.json", []),
    "completion": (
        "setup.completion",
        "print shell code that completes commands",
        "bash >> ~/.bashrc",
        [options.completion],
    ),
}


def _command(parser: Parser, name: str) -> Parser:
    handler, about, example, own = COMMANDS[name]
    parser.description = f"{about[0].upper()}{about[1:]}."
    parser.epilog = f"example:\n  hpcconsole {name} {example}".rstrip()
    parser.set_defaults(handler=handler)
    # Every command takes the cluster options, so that a script can pass one set to them all.
    for add in (*own, options.tests, options.debug, options.cluster):
        add(parser)
    return parser


def for_command(name: str) -> Parser:
    return _command(Parser(prog=f"hpcconsole {name}"), name)


def for_console(*, with_commands: bool) -> Parser:
    """Building every command's parser costs more than the console can spare at start-up."""
    about = "Test HPC clusters. With no command, opens the console."
    parser = Parser(prog="hpcconsole", usage="%(prog)s [COMMAND] [options]", description=about)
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
        for name, (_, about, *_) in COMMANDS.items():
            _command(commands.add_parser(name, help=about), name)
    options.tests(parser)
    options.debug(parser)
    options.cluster(parser)
    return parser
