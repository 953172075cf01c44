"""The live server, as its administrator sees it."""

import os
import re
import shlex
import subprocess
import textwrap
from contextlib import ExitStack

from tests.support.tools import until

_ENVIRONMENT = 'source "${PBS_CONF_FILE:-/etc/pbs.conf}"; PATH=$PBS_EXEC/bin:$PBS_EXEC/sbin:$PATH; '
_ERASE = 'for job in $(qselect {0}; qselect -x {0}); do qdel -x -W force "$job"; done; :'


class Server(ExitStack):
    """Each change is taken back on exit."""

    def __call__(self, script, *, host="", root=False):
        argv = ["ssh", "-o", "BatchMode=yes", host] * bool(host) + ["sudo", "-n"] * root + ["bash"]
        done = subprocess.run(argv, input=_ENVIRONMENT + script, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def manage(self, command, undo=""):
        said = self(f"qmgr -c '{command}'", root=True)
        if undo:
            self.callback(self.manage, undo)
        return said

    def set(self, key, value):
        old = re.search(rf"{key} = (.*)", self.manage(f"list server {key}"))
        undo = f"set server {key} = {old[1]}" if old else f"unset server {key}"
        self.manage(f"set server {key} = {value}", undo)

    def queue(self, name, **attributes):
        """Makes a queue that is open. Keys have `__` for a dot."""
        kind = "route" if "route_destinations" in attributes else "execution"
        self.manage(f"create queue {name} queue_type = {kind}")
        self.callback(self._delete_queue, name)
        for key, value in (attributes | {"enabled": True, "started": True}).items():
            self.manage(f'set queue {name} {key.replace("__", ".")} = "{value}"')

    def _delete_queue(self, name):
        empty = _ERASE.format(f"-q {name}")
        until(lambda: self(f"{empty}; qmgr -c 'delete queue {name}' && echo gone; :", root=True))

    def label(self, host, name, value):
        """On each of the host's vnodes, since a chunk can use only those that have it."""
        for record in self("pbsnodes -av").split("\n\n"):
            if f"resources_available.host = {host}\n" in record:
                key = f"node {record.split()[0]} resources_available.{name}"
                self.manage(f"set {key} = {value}", f"unset {key}")

    def resource(self, name, definition):
        """Defines a resource of the nodes, by which the scheduler places jobs."""
        self.manage(f"create resource {name} {definition}", f"delete resource {name}")
        self.callback(self, _ERASE.format(""), root=True)
        edit = """sed -i '/^resources:/ s/{}/{}/' "$PBS_HOME/sched_priv/sched_config"
            kill -HUP "$(<"$PBS_HOME/sched_priv/sched.lock")" """
        self(edit.format('"$', f', {name}"'), root=True)
        self.callback(self, edit.format(f", {name}\\b", ""), root=True)

    def hook(self, event, body, hosts=()):
        """Installs a hook in which `e` is the event, and waits until those moms have it."""
        name = f"test_{os.urandom(4).hex()}"  # a deleted hook's name stays taken for a while
        self.manage(f"create hook {name} event = {event}", f"delete hook {name}")
        source = shlex.quote(f"import pbs\ne = pbs.event()\n{textwrap.dedent(body)}")
        self(
            f"""file=$(mktemp); trap 'rm "$file"' EXIT; echo {source} >"$file"
            qmgr -c "import hook {name} application/x-python default $file" """,
            root=True,
        )
        arrived = f'grep -s pbs.event "$PBS_HOME/mom_priv/hooks/{name}.PY"; :'
        for host in hosts:
            until(lambda host=host: self(arrived, host=host, root=True))

    def hosts(self):
        found = re.findall(r"resources_available.host = (\S+)", self("pbsnodes -a"))
        return list(dict.fromkeys(found))

    def await_free(self):
        until(lambda: set(re.findall(r" state = (\S+)", self("pbsnodes -av"))) == {"free"})

    def state(self):
        """All that the hook tests must leave as it was."""
        own = """qmgr -c 'print server'; qmgr -c 'print hook' | grep -v '^#'; pbs_rstat
            qstat -x -f -w 2>/dev/null | grep 'Job_Name = hpcconsole_'
            ls "$PBS_HOME"/server_priv{,/hooks}"""
        mom = 'cd "$PBS_HOME/mom_priv"; ls . hooks; stat -c "%a %U %y" config; cat config'
        return [self(own, root=True), *(self(mom, host=h, root=True) for h in self.hosts())]

    def mom_logs_everything(self, host):
        """A mom cannot be asked for its mask, so this looks at what it writes on a SIGHUP."""
        script = """log=$PBS_HOME/mom_logs/$(date +%Y%m%d); size=$(stat -c %s "$log")
            kill -HUP "$(<"$PBS_HOME/mom_priv/mom.lock")"; sleep 2
            tail -c "+$((size + 1))" "$log" """
        classes = re.findall(r";([0-9a-f]{4});", self(script, host=host, root=True))
        assert classes
        return any(int(each, 16) >= 0x400 and not int(each, 16) & 0x3FF for each in classes)
