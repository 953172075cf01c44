"""The live server, as its administrator sees it."""

import re
import subprocess
from contextlib import ExitStack

from tests.support.tools import until

_ENVIRONMENT = 'source "${PBS_CONF_FILE:-/etc/pbs.conf}"; PATH=$PBS_EXEC/bin:$PBS_EXEC/sbin:$PATH; '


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
