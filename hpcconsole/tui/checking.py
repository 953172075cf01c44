"""`C`: from a few questions to a check of the machine."""

from collections.abc import Sequence

from hpcconsole.api.options import BY_KEY, CHECK_LEVELS, Choices, parse_fields
from hpcconsole.api.user import Declined
from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import either
from hpcconsole.tui.dialogs import Form
from hpcconsole.tui.host import Host

_ASKED = ("nodes", "sample", "duration", "deadline", "threshold", "allow_untested", "name")
_OPTIONS = [BY_KEY[key] for key in _ASKED]
_PLAN_SECONDS = 20


def ask(host: Host, nodes: Sequence[str]) -> None:
    """With no nodes, it offers to check them all."""
    given = {"nodes": hostlist.fold(nodes)}
    fields = {"Level": ("", "(quick: five minutes; full: an hour; or burn)")}
    fields |= {each.label: (given.get(each.key, ""), f"({each.hint})") for each in _OPTIONS}
    host.push_screen(
        Form("Check the machine", fields, check=_parsed, verb="start"),
        lambda values: start(host, *_parsed(values)) if values else None,
    )


def _parsed(values: list[str]) -> tuple[str, Choices]:
    level, *texts = map(str.strip, values)
    level = level.lower() or CHECK_LEVELS[0]
    if level not in CHECK_LEVELS:
        raise BadInput(f"Level: should be {either(CHECK_LEVELS)}.")
    choices = parse_fields({each.key: text for each, text in zip(_OPTIONS, texts, strict=True)})
    if level == "burn" and "duration" not in choices:
        raise BadInput("Duration: a burn-in needs one, such as 12h.")
    return level, choices


def start(host: Host, level: str, choices: Choices) -> None:
    """Shows the plan, and asks first if it is costly."""
    session = host.session
    if host.is_starting:
        host.tell("A run is being started already.")
        return

    def work() -> tuple[str, str] | None:
        try:
            plan = session.client.plan_check(choices, level=level, connect=session.connect)
        except Declined:
            return None
        summary = "\n".join(plan.summary)
        if plan.question and not session.client.user.confirm(f"{summary}\n\n{plan.question}"):
            return None
        handle = plan.start()
        session.follow(handle)
        return handle.id, summary

    def done(started: tuple[str, str] | None) -> None:
        host.is_starting = False
        if started:
            run_id, summary = started
            host.tell(summary, _PLAN_SECONDS)
            host.open_run(run_id, lambda: host.show("nodes"))

    def failed(why: str) -> None:
        host.is_starting = False
        host.complain(why)

    host.is_starting = True
    host.tell("Looking at the cluster…", seconds=2)
    host.background(work, done, failed)
