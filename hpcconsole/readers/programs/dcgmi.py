"""dcgmi diag, of DCGM 1 to 4, as a table or JSON. "Successfully ran" heads failures too."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import msgspec

from hpcconsole.base.hostlist import natural
from hpcconsole.base.text import one_line
from hpcconsole.readers.base import Asked, Kind
from hpcconsole.readers.programs import document
from hpcconsole.readers.programs.common import Benchmark, Match, gpu_name, on
from hpcconsole.readers.programs.options import Options

_OPENING = r'"DCGM (?:GPU )?Diagnostic" ?:'
_STATUS = re.compile(
    r"(?:GPU ?(?P<gpu>\d+): )?(?P<status>Pass|Fail|Warn|Skip|Not Run)\b(?P<rest>.*)"
)
_SOFTWARE = "Deployment"
_MOST_RESULTS = 10_000


class _Result(msgspec.Struct):
    status: str = ""
    gpu_id: int | str = ""
    gpu_ids: int | str = ""
    entity_id: int | str = ""
    entity_group: str = "GPU"
    warnings: Any = None


class _Test(msgspec.Struct):
    name: str
    results: list[_Result | None] = []
    test_summary: _Result | None = None


class _Category(msgspec.Struct):
    category: str
    tests: list[_Test | None] = []


class _Diagnostic(msgspec.Struct):
    test_categories: list[_Category | None] = []
    runtime_error: str = ""


class _Report(msgspec.Struct):
    old: _Diagnostic | None = msgspec.field(name="DCGM GPU Diagnostic", default=None)
    new: _Diagnostic | None = msgspec.field(name="DCGM Diagnostic", default=None)


@dataclass
class _Outcome:
    category: str
    test: str
    status: str
    gpus: list[str] = field(default_factory=list)
    """Empty for all."""
    why: str = ""


class Dcgmi(Benchmark):
    program = "dcgmi"
    proof = "the end of its table"
    signature = re.compile(
        rf"Successfully ran diagnostic|\| Diagnostic +\| Result|(?:\{{ ?)?{_OPENING}"
    )
    keywords = (
        "ran diagnostic",
        "| Diagnostic",
        'Diagnostic"',
        "unable to establish",
        "complete diagnostic",
    )
    complaints = re.compile(r"Unable to complete diagnostic|Error: unable to establish a conn")
    longest_line = document.LONGEST

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._document = document.Document(self, _OPENING)
        self._options = Options.of("dcgmi", asked, having="^diag")
        self._outcomes: list[_Outcome] = []
        self._category = self._label = self._test = ""
        self._listed = 0

    def parse(self, text: str) -> None:
        if not self._document.takes(text):
            super().parse(text)
        elif report := self._document.finished(_Report):
            self._json(report.new or report.old or _Diagnostic())

    @on(r"Successfully ran diagnostic")
    def _ran(self, _: Match) -> None:
        self.runs.go_on()

    @on(r"\| Diagnostic +\| Result")
    def _began(self, _: Match) -> None:
        if self.in_table:
            self.reject(Kind.TRUNCATED, f"stopped before {self.proof}")
        self.runs.go_on()
        self.in_table = True

    @on(r"[|+]-+ +(\w[\w ]*?) +-+\+")
    def _section(self, found: Match) -> None:
        self._category = found[1]

    @on(r"\|([^|]*)\|([^|]*)\|")
    def _row(self, row: Match) -> None:
        self._label, text = row[1].strip() or self._label, row[2].strip()
        if self._label == "GPU Device IDs Detected":
            self._listed += len(re.findall(r"\b[\da-fA-F]{4}\b", text))
        elif self._label.startswith(("Warning", "Error")):
            status = _STATUS.fullmatch(text)
            if status and status["gpu"]:  # version 4 goes on with the next GPU
                self._add_row(self._test, status)
            elif self._outcomes and len(self._outcomes[-1].why) < 300:
                self._outcomes[-1].why += row[2][1:].removesuffix("  ")  # it is cut inside words
        elif (status := _STATUS.fullmatch(text)) and self._category != "Metadata":
            if not self._label.startswith("Info"):
                self._test = self._label
            self._add_row(self._test, status)

    def _add_row(self, test: str, status: Match) -> None:
        gpus = [status["gpu"]] if status["gpu"] else re.findall(r"\d+", status["rest"])
        if len(self._outcomes) < _MOST_RESULTS:
            self._outcomes.append(_Outcome(self._category, test, status["status"].lower(), gpus))

    @on(r"\+-+\+-+\+$")
    def _rule(self, _: Match) -> None:
        if self.in_table:
            self.in_table = False
            self.runs.end()
            self._judge()

    def _json(self, diagnostic: _Diagnostic) -> None:
        if diagnostic.runtime_error:
            self.report(one_line(diagnostic.runtime_error, 300))
        for category in filter(None, diagnostic.test_categories):
            for test in filter(None, category.tests):
                for result in filter(None, [test.test_summary, *test.results]):
                    ids = f"{result.gpu_id} {result.gpu_ids} {result.entity_id}"
                    gpus = re.findall(r"\d+", ids) if result.entity_group == "GPU" else []
                    status, why = result.status.lower(), _first_warning(result.warnings)
                    self._outcomes.append(_Outcome(category.category, test.name, status, gpus, why))
        self._judge()

    def _judge(self) -> None:
        outcomes, self._outcomes = self._outcomes, []
        gpus = sorted({gpu for each in outcomes for gpu in each.gpus}, key=natural)
        gpus = gpus or list(map(str, range(self._listed)))
        is_chosen = self._options.has("-i", "--gpuList", "--entity-id", "-g", "--group")
        if gpus and not is_chosen:
            self.hold_gpus(len(gpus))
            if len(gpus) < self._listed:
                self.note(
                    f"it has results for {len(gpus)} of the {self._listed} GPUs that it lists"
                )
        self._listed = 0
        self._report_failures([each for each in outcomes if each.status == "fail"])
        self._demand_passes(outcomes, gpus)
        for gpu in gpus or [""]:
            passed = _passed(outcomes, gpu)
            device = gpu_name(gpu) if gpu else ""
            self.measured.add("tests_passed", len(passed), "", better="", device=device)

    def _report_failures(self, failures: list[_Outcome]) -> None:
        # Version 4 has a line for the test, and then those that say which GPU and why.
        detailed = {each.test for each in failures if each.gpus or each.why}
        failures = [each for each in failures if each.gpus or each.why or each.test not in detailed]
        faults = [each for each in failures if "Persistence" not in each.test + each.why]
        if failures and not faults:
            self.report("persistence mode is off, which is a setting and no fault of a GPU")
        tests = ", ".join(dict.fromkeys(each.test for each in faults))
        why = next((f": {one_line(each.why, 200)}" for each in faults if each.why), "")
        for each in faults:
            for gpu in each.gpus or [""]:
                self.report(f"{tests} failed{why}", device=gpu_name(gpu) if gpu else "")

    def _demand_passes(self, outcomes: list[_Outcome], gpus: list[str]) -> None:
        hardware = [each for each in outcomes if each.category != _SOFTWARE]
        level = self._options.value("-r", "--run")
        if not hardware and level in ("2", "3", "4", "medium", "long", "xlong"):
            self.reject(Kind.NOT_AS_ASKED, f"ran no test of the hardware at level {level}")
        elif not hardware:
            self.note("level 1 checks only the software")
        for gpu in gpus or [""]:
            if not _passed(hardware or outcomes, gpu):
                self.reject(Kind.UNPROVEN, f"passed no test{f' on GPU {gpu}' if gpu else ''}")
        for status, verb in (("skip", "skipped"), ("warn", "warned in")):
            if tests := dict.fromkeys(each.test for each in outcomes if each.status == status):
                self.note(f"it {verb} {', '.join(tests)}")
        if unknown := [e for e in outcomes if e.status not in ("pass", "fail", "skip", "warn")]:
            self.reject(Kind.UNPROVEN, f"did not run {unknown[0].test}")


def _passed(outcomes: list[_Outcome], gpu: str) -> set[str]:
    """A GPU's own result outranks the one for all."""
    by_gpu = Counter(each.test for each in outcomes if each.gpus)
    return {
        each.test
        for each in outcomes
        if each.status == "pass" and (gpu in each.gpus or not by_gpu[each.test])
    }


def _first_warning(warnings: Any) -> str:
    """They are a text, a list of texts or a list of tables, by the version."""
    if isinstance(warnings, list):
        warnings = warnings[0] if warnings else ""
    if isinstance(warnings, dict):
        warnings = warnings.get("warning", "")
    return str(warnings or "")
