"""One offline page for a manager or a vendor: no scripts, and nothing fetched."""

import re
from pathlib import Path
from typing import TextIO

import jinja2
from markupsafe import Markup, escape

from hpcconsole import __version__
from hpcconsole.base.text import clean, count, rounded
from hpcconsole.reports import spreads, summary
from hpcconsole.reports.page import (
    cases,
    changes,
    coverage,
    drawings,
    facts,
    findings,
    metrics,
    nodes,
    switches,
    verdict,
)
from hpcconsole.reports.reproduce import Commands
from hpcconsole.reports.shareable import Shareable

_CODE = re.compile(r"`([^`\n]+)`")


def write_html(shared: Shareable, out: TextIO) -> None:
    run = shared.run
    commands = Commands(run, shared)
    of_fleet = spreads.spreads_of(run) if run.hardware else []
    page = _environment(shared).get_template("page.html")
    parts = page.generate(
        version=__version__,
        run_id=run.id,
        finished=run.finished,
        keeps_secrets=shared.keeps_secrets,
        verdict=verdict.verdict_of(run),
        about=verdict.about(shared),
        conclusions=list(summary.conclusions(run)),
        coverage=coverage.coverage_of(run),
        findings=findings.findings_of(shared, commands),
        node_map=nodes.map_of(run),
        standings=nodes.standings_of(run),
        worst_nodes=nodes.worst_of(run, of_fleet),
        switches=switches.pictures_of(run, of_fleet),
        metrics=metrics.rows_of(shared, of_fleet),
        drawings=list(drawings.drawings_of(shared)),
        facts=facts.facts_of(shared),
        changes=changes.since_baseline(shared),
        failures=cases.failures_of(shared, commands),
        cases=cases.rows_of(shared),
    )
    out.writelines(parts)


def _environment(shared: Shareable) -> jinja2.Environment:
    def masked(value: object) -> object:
        return clean(shared.sentence(value)) if type(value) is str else value

    def prose(text: str) -> Markup:
        """With what stands in backticks as code."""
        return Markup(_CODE.sub(r"<code>\1</code>", escape(masked(text))))

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        optimized=False,  # it takes longer than it saves on one page
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        # Every text on the page passes here, so a new field cannot leak by being forgotten.
        finalize=masked,
    )
    environment.filters |= {
        "prose": prose,
        "figure": lambda value: Markup(rounded(value)),
        "number": lambda number: Markup(f"{number:,}"),
        "counted": count,
    }
    return environment
