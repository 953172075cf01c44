"""The command line's options, in the groups that commands share."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from hpcconsole.api.options import (
    BY_KEY,
    CHECK_LEVELS,
    RUN_OPTIONS,
    Choices,
    RunOption,
    percentage,
    whole_number,
)
from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.base.units import parse_duration, parse_size
from hpcconsole.catalog.osu_sizes import size_range
from hpcconsole.config import KEYS


class Parser(argparse.ArgumentParser):
    def __init__(self, *, helps: bool = True, **options: Any) -> None:
        """Without `helps` it does not ask for the terminal's width, which imports shutil."""
        formatter = partial(argparse.RawDescriptionHelpFormatter, width=None if helps else 80)
        super().__init__(formatter_class=formatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        stray = message.partition("unrecognized arguments: --")[2].partition(" ")[0]
        mend = did_you_mean(f"--{stray}", self._option_string_actions) if stray else ""
        raise BadInput(f"{message}.{mend or f' See `{self.prog} --help`.'}")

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
    return _checked(whole_number(least, most))


def cluster(parser: Parser) -> None:
    group = parser.add_argument_group("cluster (each is also a key in config.toml)")
    about = "another config file, with the tests/ beside it; also HPCCONSOLE_CONFIG"
    group.add_argument("--config", metavar="FILE", help=about)
    group.add_argument("--cluster", default="", metavar="NAME", help="a cluster from config.toml")
    for key, about in KEYS.items():
        group.add_argument(
            f"--{key.replace('_', '-')}", metavar=key.split("_")[-1].upper(), help=about
        )


def flags_of(args: argparse.Namespace) -> dict[str, str]:
    """The cluster's settings that were given."""
    return {key: getattr(args, key) for key in KEYS if getattr(args, key) is not None}


def debug(parser: Parser) -> None:
    parser.flag("--debug", "log in more detail, and to stderr too")


def tests(parser: Parser) -> None:
    about = "a test file or a folder of them; repeatable"
    parser.add_argument(
        "--tests", action="append", default=[], type=Path, metavar="PATH", help=about
    )


def selection(parser: Parser) -> None:
    parser.add_argument(
        "selectors", nargs="*", metavar="SELECTOR", help="a case id, or a glob on test names"
    )
    parser.add_argument("--tag", action="append", default=[], help="only tests with this tag")
    about = "set a parameter, or a key such as time or osu.iterations; twice gives two cases"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=about)


def listing(parser: Parser) -> None:
    parser.flag("--explain", "print what each key comes to on this cluster, and where it is from")


def run_name(parser: Parser) -> None:
    parser.add_argument(
        "run",
        nargs="?",
        metavar="RUN",
        help="an id, a name, previous or baseline; left out: the latest",
    )


def as_json(parser: Parser) -> None:
    parser.flag("--json", "print JSON")


def run_option(parser: Parser, option: RunOption) -> None:
    """Left out, its value is None."""
    about = option.about.replace("%", "%%")
    if option.metavar:
        parse = _checked(option.parse)
        parser.add_argument(
            option.flag, dest=option.key, type=parse, metavar=option.metavar, help=about
        )
    else:
        parser.add_argument(
            option.flag, dest=option.key, action="store_const", const=option.switches_to, help=about
        )


def choices_of(args: argparse.Namespace) -> Choices:
    return {key: getattr(args, key) for key in BY_KEY if getattr(args, key) is not None}


def starting(parser: Parser) -> None:
    parser.flag("--detach", "return once the jobs are submitted")
    parser.flag("--allow-admin", "run tests that change the cluster, without asking")


def run(parser: Parser) -> None:
    parser.flag("--dry-run", "print a script that would submit the jobs")
    for option in RUN_OPTIONS:
        run_option(parser, option)


def check(parser: Parser) -> None:
    about = "quick: about five minutes (the default); full: about an hour; burn: for --duration"
    parser.add_argument(
        "--level", type=str.lower, choices=CHECK_LEVELS, default="quick", help=about
    )
    parser.flag("--dry-run", "only say what it would run, and for how long")
    for option in RUN_OPTIONS:
        run_option(parser, option)


def rerun(parser: Parser) -> None:
    parser.add_argument(
        "--case", action="append", default=[], help="rerun these cases, passed or not"
    )
    parser.flag("--same-nodes", "go to the nodes of the last attempt")
    run_option(parser, BY_KEY["retries"])


def cancel(parser: Parser) -> None:
    parser.add_argument("--case", action="append", default=[], help="cancel only these cases")


def wait(parser: Parser) -> None:
    parser.flag("--background", argparse.SUPPRESS)


def show(parser: Parser) -> None:
    parser.add_argument("case", nargs="?", metavar="CASE", help="show this case in full")
    about = "that node's verdicts, metrics and facts through all the runs of its cluster"
    parser.add_argument("--node", help=about)
    parser.flag("--failures", "leave out the cases that passed or were skipped")


def prune(parser: Parser) -> None:
    parser.add_argument(
        "--older-than",
        type=_checked(parse_duration),
        required=True,
        metavar="AGE",
        help="such as 30d",
    )
    parser.flag("--dry-run", "only say what would go")
    parser.flag("--local-only", "leave the runs' folders on their clusters")


def queue(parser: Parser) -> None:
    parser.add_argument("job", nargs="?", metavar="JOB", help="show this job's details")
    parser.flag("--all", "everyone's jobs")
    parser.flag("--unfold", "a row for each task of an array")
    parser.flag("--cancel", "cancel JOB, which must be yours")


def logs(parser: Parser) -> None:
    run_name(parser)
    parser.add_argument(
        "case", nargs="?", metavar="CASE", help="a case id, or a glob that fits one"
    )
    parser.flag("--follow", "keep printing until the case ends", "-f")
    parser.flag("--stderr", "stderr in place of stdout")
    parser.add_argument("--attempt", type=_whole(1, 10**6), metavar="N", help="an earlier attempt")
    parser.add_argument("--stage", help="one stage of a chain")
    parser.add_argument("--tail", type=_whole(1, 10**5), metavar="N", help="only the last N lines")
    parser.add_argument("--job", help="one of your jobs in the queue, in place of a case")


def plot(parser: Parser) -> None:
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
    add("--size", type=size, help="with --trend or --x, the message size that a curve is read at")
    add("--x", metavar="PARAM", help="the metric against this parameter: scaling")
    ideals = ("linear", "flat", "none")
    add("--ideal", type=str.lower, choices=ideals, help="with --x; left out: what fits the metric")
    add("-o", "--output", type=Path, metavar="FILE", help="write a picture: .svg or .png")


def import_files(parser: Parser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    about = "the files' format, such as osu; left out: told from each one's text"
    parser.add_argument("--reader", type=str.lower, default="", metavar="NAME", help=about)
    about = "judge the nodes: each file is one node's output, and is named NODE.anything"
    parser.add_argument("--each", type=str.lower, choices=["node"], help=about)
    about = "with --each: the least effect that is worth a finding (fitted to the noise)"
    parser.add_argument("--threshold", type=_checked(percentage), metavar="PERCENT", help=about)
    parser.add_argument(
        "--message-size",
        type=_checked(size_range),
        metavar="RANGE",
        help="the -m that they were run with, as in 256 or 1:4M; every table must reach its end",
    )


def facts(parser: Parser) -> None:
    about = "only these, with every value, as in bios or 'gpu_*'; repeatable"
    parser.add_argument("--fact", action="append", default=[], metavar="NAME", help=about)
    parser.flag("--differing", "leave out what is right and the same on all nodes")


def compare(parser: Parser) -> None:
    about = "a run, or previous: the one before NEW with the same tests; left out: the baseline"
    parser.add_argument("old", nargs="?", default="baseline", metavar="OLD", help=about)
    parser.flag("--quiet", "print nothing when nothing changed, as for cron", "-q")
    parser.add_argument("new", nargs="?", metavar="NEW", help="left out: the latest run")
    about = "the smallest change that counts (left out: fitted to the noise)"
    parser.add_argument("--threshold", type=_checked(percentage), metavar="PERCENT", help=about)


def pin(parser: Parser) -> None:
    about = "for every reference (left out: the test's or 5%%, wider where the run needs it)"
    parser.add_argument("--tolerance", type=_checked(percentage), metavar="PERCENT", help=about)
    about = "a test file for these lines alone; left out: stdout"
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=about)


def label(parser: Parser) -> None:
    parser.add_argument("--name", help="an empty name removes it")
    parser.add_argument(
        "--baseline", action=argparse.BooleanOptionalAction, help="make it its cluster's baseline"
    )


def export(parser: Parser) -> None:
    add = parser.add_argument
    formats = ("csv", "json", "junit", "html", "bundle")
    add("--format", type=str.lower, choices=formats, help="left out: by the file's name, or csv")
    tables = ("results", "metrics", "nodes", "findings", "facts", "rounds", "drift", "trend")
    add("--table", type=str.lower, choices=tables, default="results", help="of csv and json")
    parser.flag("--all-attempts", "earlier attempts and retests too")
    parser.flag("--params", "add a column a parameter to the results or metrics")
    parser.flag("--keep-secrets", "leave in the values of env and setup, and anything secret")
    add("-o", "--output", type=Path, metavar="FILE", help="left out: stdout")


def doctor(parser: Parser) -> None:
    parser.flag("--no-jobs", "skip the checks that need a job")


def undo(parser: Parser) -> None:
    parser.flag("--yes", "do not ask")


def completion(parser: Parser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "tcsh"))
