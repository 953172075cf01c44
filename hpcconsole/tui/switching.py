"""Connecting to a cluster, and switching the cluster or the theme."""

from hpcconsole.base.errors import describe
from hpcconsole.tui import look
from hpcconsole.tui.base_app import Failed
from hpcconsole.tui.host import Host


def connect(host: Host, misconfigured: Failed, switch_to: str = "") -> None:
    session = host.session

    def configure() -> None:
        if switch_to:
            session.client.switch_to(switch_to)
        session.configure()

    def greet() -> None:
        cluster = session.keep_connecting()
        host.from_thread(host.changed)
        left = cluster.abandoned_admin_test()
        if left and session.client.user.confirm(f"{left} Undo them now?"):
            cluster.undo_admin_test()
            host.from_thread(host.tell, "Undone.")
        for note in cluster.notes:
            host.from_thread(host.tell, note)

    def configured(_: None) -> None:
        host.changed()
        host.background(greet)

    host.background(configure, configured, misconfigured)


def pick_cluster(host: Host) -> None:
    from hpcconsole.tui.dialogs import Pick

    def picked(name: str | None) -> None:
        if name:
            connect(host, host.complain, name)

    def offer(names: list[str]) -> None:
        if names:
            host.push_screen(Pick("Cluster", names, host.session.settings.name), picked)
        else:
            host.tell("No cluster is configured. `hpcconsole init --ssh HOST` adds one.")

    host.background(host.session.client.cluster_names, offer)


def pick_theme(host: Host) -> None:
    from hpcconsole.tui.dialogs import Pick

    def load(name: str) -> look.Look:
        chosen = look.load(name)
        try:
            look.remember(name)
        except OSError as error:
            host.from_thread(host.warn, f"The theme is not remembered: {describe(error)}.")
        return chosen

    def picked(name: str | None) -> None:
        if name:
            host.background(lambda: load(name), host.wear)

    host.push_screen(Pick("Theme", look.available(), host.look.name), picked)
