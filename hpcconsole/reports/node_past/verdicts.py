"""How a node fared in each run, and how many times it has been in trouble."""

from collections.abc import Sequence
from typing import NamedTuple

from hpcconsole.base.text import count
from hpcconsole.base.units import format_moment
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.diagnosis.status import NodeVerdict, tally
from hpcconsole.reports import wording
from hpcconsole.reports.findings.standings import because_of, why
from hpcconsole.store.node_index import Visit
from hpcconsole.store.node_past import NodePast

_DAY = "%Y-%m-%d"
_MOST_DATES = 5


class Spell(NamedTuple):
    """Runs in which a node was bad, with no good verdict between them. Oldest first."""

    visits: list[Visit]
    ended: bool


def verdict_of(visit: Visit) -> NodeVerdict | None:
    return visit.standing.verdict if visit.standing else None


def was_bad(visit: Visit) -> bool:
    """Also if a rerun has cleared it since."""
    standing = visit.standing
    return bool(standing and (standing.verdict is NodeVerdict.BAD or standing.was_bad))


def had_trouble(visit: Visit) -> bool:
    suspect = verdict_of(visit) is NodeVerdict.SUSPECT
    return was_bad(visit) or suspect or bool(visit.findings or visit.troubles)


def spells_of(visits: Sequence[Visit]) -> list[Spell]:
    """Oldest first. A good verdict ends a spell only in a run that had the tests that found it."""
    spells: list[Spell] = []
    for visit in reversed(visits):
        going_on = bool(spells) and not spells[-1].ended
        if was_bad(visit):
            if not going_on:
                spells.append(Spell([], ended=False))
            spells[-1].visits.append(visit)
            going_on = True
        if going_on and verdict_of(visit) is NodeVerdict.GOOD:
            last = spells[-1].visits[-1]
            found_by = {finding.test for finding in (*last.findings, *last.cleared)} - {""}
            if not found_by or not found_by.isdisjoint(visit.tests):
                spells[-1] = spells[-1]._replace(ended=True)
    return spells


def reason(visit: Visit) -> str:
    """Why it has its verdict, and whatever else went wrong there."""
    parts, standing = [], visit.standing
    own = 0 if standing is None or standing.finding is None else 1
    if standing:
        parts.append(why(Diagnosis(findings=tuple(visit.findings)), standing))
    parts += map(because_of, [*visit.findings[own:], *visit.cleared])
    if visit.troubles and not visit.findings:
        first = visit.troubles[0]
        parts.append(f"{first.case}: {wording.reason(first.verdict)}")
    if not visit.head.finished:
        parts.append("The run has not ended.")
    return " ".join(filter(None, parts))


def cases(visit: Visit) -> str:
    return tally(visit.counts)


def headline(past: NodePast) -> list[str]:
    visits = past.visits
    where = f" on {past.cluster}" if past.cluster else ""
    since = format_moment(visits[-1].head.created, _DAY)
    lines = [f"{past.node}{where} was in {count(len(visits), 'run')} since {since}."]
    judged = [visit for visit in visits if visit.standing]
    if judged:
        lines.append(_times_bad(judged))
        when = format_moment(judged[0].head.created)
        lines.append(f"Its latest verdict, of {when}, is {verdict_of(judged[0])}.")
    else:
        lines.append("None of them judged it. `hpcconsole check` and sweeps do.")
    if suspect := sum(verdict_of(visit) is NodeVerdict.SUSPECT for visit in judged):
        lines.append(f"It was suspect in {count(suspect, 'run')}.")
    if failed := sum(bool(visit.troubles) and not visit.standing for visit in visits):
        lines.append(f"Cases failed on it in {count(failed, 'run')} that judged no node.")
    return lines


def _times_bad(judged: list[Visit]) -> str:
    spells = spells_of(judged)
    of_all = f"of the {count(len(judged), 'run')} that judged it"
    if not spells:
        return f"It was bad in none {of_all}."
    bad = f"It was bad in {sum(len(spell.visits) for spell in spells):,} {of_all}."
    days = [format_moment(spell.visits[0].head.created, _DAY) for spell in spells]
    if spells[-1].ended:
        return f"{bad} It went bad {count(len(spells), 'time')}: {_latest(days)}."
    text = f"{bad} This is the {_ordinal(len(spells))} time that it has gone bad, since {days[-1]}."
    return f"{text} Before: {_latest(days[:-1])}." if len(spells) > 1 else text


def _latest(days: list[str]) -> str:
    earlier = f" and {len(days) - _MOST_DATES:,} earlier" if len(days) > _MOST_DATES else ""
    return ", ".join(days[-_MOST_DATES:]) + earlier


def _ordinal(number: int) -> str:
    if number <= 5:
        return ("first", "second", "third", "fourth", "fifth")[number - 1]
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10)
    return f"{number:,}{ending or 'th'}"
