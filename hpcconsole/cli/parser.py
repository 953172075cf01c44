"""The commands and their options."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from hpcconsole import __version__
from hpcconsole.base.errors import BadInput
from hpcconsole.base.units import parse_duration, parse_size
from hpcconsole.config import KEYS

SCREENS = ("tests", "results", "queue", "logs", "plots", "nodes", "history")
_EXAMPLES = """\
examples:
  hpcconsole                               open the console
  hpcconsole run                           run the smoke tests
  hpcconsole run 'osu.*' --ssh login1      run the OSU suite on a cluster, over SSH
  hpcconsole run osu.bw --each pair        find the bad node or link
  hpcconsole export --table metrics -o numbers.csv

`hpcconsole COMMAND --help` says more. Exit status: 0 passed, 1 not passed, 2 bad input,
3 cluster unreachable."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}. See `{self.prog} --help`.")

    def flag(self, name: str, about: str, *short: str) -> None:
        self.add_argument(*short, name, action="store_true", help=about)


def _checked(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _whole(least: int, most: int) -> Callable[[str], Any]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise ValueError(f"should be a whole number from {least} to {most:,}")
        return int(text)

    return _checked(parse)


def _percent(text: str) -> float:
    if not text.endswith("%") or not 0 < float(text[:-1]) < 1e6:
        raise ValueError("should be a percentage, such as 5%")
    return float(text[:-1]) / 100


def _cluster(parser: Parser) -> None:
    group = parser.add_argument_group("cluster (each is also a key in config.toml)")
    group.add_argument("--cluster", default="", metavar="NAME", help="a cluster from config.toml")
    for key, about in KEYS.items():
        group.add_argument(
            f"--{key.replace('_', '-')}", metavar=key.split("_")[-1].upper(), help=about
        )


def _tests(parser: Parser) -> None:
    about = "a test file or a folder of them; repeatable"
    parser.add_argument(
        "--tests", action="append", default=[], type=Path, metavar="PATH", help=about
    )


def _selection(parser: Parser) -> None:
    parser.add_argument(
        "selectors", nargs="*", metavar="SELECTOR", help="a case id, or a glob on test names"
    )
    parser.add_argument("--tag", action="append", default=[], help="only tests with this tag")
    about = "set a parameter, or a key such as time or osu.iterations; twice gives two cases"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=about)


def _run_name(parser: Parser) -> None:
    parser.add_argument(
        "run", nargs="?", metavar="RUN", help="an id or a name; left out: the latest"
    )


def _json(parser: Parser) -> None:
    parser.flag("--json", "print JSON")


def _starting(parser: Parser) -> None:
    parser.flag("--detach", "return once the jobs are submitted")
    parser.add_argument(
        "--retries",
        type=_whole(0, 100),
        default=0,
        metavar="N",
        help="try a failed case up to N more times",
    )
    parser.flag("--allow-admin", "run tests that change the cluster, without asking")


def _run(parser: Parser) -> None:
    add = parser.add_argument
    parser.flag("--dry-run", "print a script that would submit the jobs")
    parser.flag("--pack", "run many cases inside shared allocations")
    add("--name", default="", help="name the run, which also keeps it from `prune`")
    add(
        "--each",
        type=str.lower,
        choices=("node", "pair"),
        default="",
        help="run on every node, or on pairs",
    )
    add("--nodes", default="", metavar="HOSTLIST", help="use only these nodes")
    add(
        "--sample",
        type=_whole(1, 10**6),
        default=0,
        metavar="N",
        help="use N nodes, picked at random",
    )
    add(
        "--rounds",
        type=_whole(1, 10**6),
        default=3,
        metavar="N",
        help="rounds of disjoint pairs (3)",
    )
    add("--seed", type=int, default=0, help="changes the pairs and the sample (0)")
    add(
        "--deadline",
        type=_checked(parse_duration),
        default=0,
        metavar="TIME",
        help="start no case later than this from now",
    )
    parser.flag("--no-retest", "do not retest a sweep's suspects")
    parser.flag("--allow-untested", "count a node that could not be tested as skipped")


def _rerun(parser: Parser) -> None:
    parser.add_argument(
        "--case", action="append", default=[], help="rerun these cases, passed or not"
    )
    parser.flag("--same-nodes", "go to the nodes of the last attempt")


def _cancel(parser: Parser) -> None:
    parser.add_argument("--case", action="append", default=[], help="cancel only these cases")


def _wait(parser: Parser) -> None:
    parser.flag("--background", argparse.SUPPRESS)


def _show(parser: Parser) -> None:
    parser.add_argument("case", nargs="?", metavar="CASE", help="show this case in full")
    parser.flag("--failures", "leave out the cases that passed or were skipped")


def _prune(parser: Parser) -> None:
    parser.add_argument(
        "--older-than",
        type=_checked(parse_duration),
        required=True,
        metavar="AGE",
        help="such as 30d",
    )
    parser.flag("--dry-run", "only say what would go")
    parser.flag("--local-only", "leave the runs' folders on their clusters")


def _queue(parser: Parser) -> None:
    parser.add_argument("job", nargs="?", metavar="JOB", help="show this job's details")
    parser.flag("--all", "everyone's jobs")
    parser.flag("--unfold", "a row for each task of an array")
    parser.flag("--cancel", "cancel JOB, which must be yours")


def _logs(parser: Parser) -> None:
    _run_name(parser)
    parser.add_argument(
        "case", nargs="?", metavar="CASE", help="a case id, or a glob that fits one"
    )
    parser.flag("--follow", "keep printing until the case ends", "-f")
    parser.flag("--stderr", "stderr in place of stdout")
    parser.add_argument("--attempt", type=_whole(1, 10**6), metavar="N", help="an earlier attempt")
    parser.add_argument("--stage", help="one stage of a chain")
    parser.add_argument("--tail", type=_whole(1, 10**5), metavar="N", help="only the last N lines")
    parser.add_argument("--job", help="one of your jobs in the queue, in place of a case")


def _plot(parser: Parser) -> None:
    add = parser.add_argument
    add("--case", action="append", default=[], help="only these cases (ids or globs)")
    add("--metric", help="left out: each case's first")
    add("--scale", type=str.lower, choices=("log", "linear"), help="of the values")
    add(
        "--with",
        dest="others",
        action="append",
        default=[],
        metavar="RUN",
        help="overlay another run",
    )
    parser.flag("--trend", "the metric over this cluster's runs")
    size = _checked(lambda text: parse_size(text, bare_is_bytes=True))
    add("--size", type=size, help="with --trend, the message size; left out: the largest")


def _import(parser: Parser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")


def _compare(parser: Parser) -> None:
    parser.add_argument(
        "old", nargs="?", default="baseline", metavar="OLD", help="left out: the baseline"
    )
    parser.add_argument("new", nargs="?", metavar="NEW", help="left out: the latest run")
    about = "the smallest change that counts (10%%)"
    parser.add_argument(
        "--threshold", type=_checked(_percent), default=0.1, metavar="PERCENT", help=about
    )


def _label(parser: Parser) -> None:
    parser.add_argument("--name", help="an empty name removes it")
    parser.add_argument(
        "--baseline", action=argparse.BooleanOptionalAction, help="make it its cluster's baseline"
    )


def _export(parser: Parser) -> None:
    add = parser.add_argument
    formats = ("csv", "json", "junit", "html")
    add("--format", type=str.lower, choices=formats, help="left out: by the file's name, or csv")
    add("--table", type=str.lower, choices=("results", "metrics"), default="results")
    parser.flag("--all-attempts", "earlier attempts and retests too")
    add("-o", "--output", type=Path, metavar="FILE", help="left out: stdout")


def _doctor(parser: Parser) -> None:
    parser.flag("--no-jobs", "skip the checks that need a job")


def _undo(parser: Parser) -> None:
    parser.flag("--yes", "do not ask")


def _completion(parser: Parser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "tcsh"))


# Each command: its function under cli/, what it does, an example, and its options.
COMMANDS: dict[str, tuple[str, str, str, list[Callable[[Parser], None]]]] = {
    "list": ("listing.cases", "list the cases", "'osu.*'", [_selection, _json]),
    "run": (
        "running.run",
        "run cases and wait for their verdicts",
        "--tests my.toml --pack",
        [_selection, _run, _starting],
    ),
    "wait": (
        "running.wait",
        "pick a run up again and follow it to its end",
        "",
        [_run_name, _wait],
    ),
    "rerun": (
        "running.rerun",
        "try a run's failed cases again",
        "--same-nodes",
        [_run_name, _rerun, _starting],
    ),
    "cancel": ("running.cancel", "cancel what is left of a run", "", [_run_name, _cancel]),
    "runs": ("listing.runs", "list the stored runs", "", [_json]),
    "show": (
        "showing.show",
        "summarise a run, or one of its cases",
        "latest osu.bw",
        [_run_name, _show, _json],
    ),
    "logs": ("logs.logs", "print a case's output", "latest osu.bw -f", [_logs]),
    "plot": (
        "plotting.plot",
        "plot a run's curves",
        "--metric latency --with baseline",
        [_run_name, _plot],
    ),
    "export": (
        "stored.export",
        "write a run as CSV, JSON, JUnit or HTML",
        "-o report.html",
        [_run_name, _export],
    ),
    "queue": ("listing.queue", "list the jobs in the queue", "--all", [_queue, _json]),
    "nodes": ("listing.nodes", "list the nodes and their states", "--partition gpu", [_json]),
    "suspects": (
        "showing.suspects",
        "print a sweep's bad nodes as a hostlist",
        "",
        [_run_name, _json],
    ),
    "compare": (
        "showing.compare",
        "say what changed between two runs",
        "baseline latest",
        [_compare, _json],
    ),
    "label": (
        "stored.label",
        "name a run, or mark it as the baseline",
        "--name before-upgrade --baseline",
        [_run_name, _label],
    ),
    "import": (
        "stored.import_files",
        "make a run out of OSU output files",
        "results/*.txt",
        [_import],
    ),
    "prune": ("stored.prune", "delete old runs", "--older-than 30d", [_prune]),
    "doctor": (
        "doctor.doctor",
        "check the cluster, and say how to mend what is wrong",
        "--ssh login1",
        [_doctor],
    ),
    "init": (
        "setup.init",
        "write a config and an example test",
        "--ssh login1 --cluster alpha",
        [],
    ),
    "undo": ("setup.undo", "undo what a killed admin test left behind", "", [_undo]),
    "schema": ("setup.schema", "print the JSON Schema of test files", "> tests.schema.json", []),
    "completion": (
        "setup.completion",
        "print shell code that completes commands",
        "bash >> ~/.bashrc",
        [_completion],
    ),
}


def _command(parser: Parser, name: str) -> Parser:
    handler, about, example, options = COMMANDS[name]
    parser.description = f"{about[0].upper()}{about[1:]}."
    parser.epilog = f"example:\n  hpcconsole {name} {example}".rstrip()
    parser.set_defaults(handler=handler)
    # Every command takes the cluster options, so that a script can pass one set to them all.
    for add in (*options, _tests, _cluster):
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
    _tests(parser)
    _cluster(parser)
    return parser
