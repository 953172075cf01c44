"""A pytest plugin that ends the run with what was skipped, and how to run that too."""

from collections import Counter

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    report.runs_in_ci = bool(call.excinfo) and hasattr(call.excinfo.value, "runs_in_ci")
    return report


def pytest_terminal_summary(terminalreporter):
    in_ci, elsewhere = Counter(), Counter()
    for report in terminalreporter.stats.get("skipped", []):
        _, _, reason = report.longrepr
        reasons = in_ci if getattr(report, "runs_in_ci", False) else elsewhere
        reasons[reason.removeprefix("Skipped: ")] += 1
    if not in_ci and not elsewhere:
        return
    terminalreporter.section("skipped")
    for heading, reasons in (
        ("These need more than a script can set up; see docs/testing.md:", elsewhere),
        ("These need what this machine or account lacks:", in_ci),
    ):
        if reasons:
            terminalreporter.line(heading)
        for reason, count in reasons.most_common():
            terminalreporter.line(f"{count:6}  {reason}")
    if in_ci:
        terminalreporter.line("To install that and run them too, on Debian: sudo .ci/run")
