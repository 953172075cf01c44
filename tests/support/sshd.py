"""A real sshd with an account of its own, which exists only in its mount namespace."""

import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.tools import free_ports, missing, need, until

CODES = ("755224", "287082", "359152")  # RFC 4226's first one-time codes for its sample secret
_SECRET = b"12345678901234567890".hex()
_UID = 61234


def keygen(*words):
    subprocess.run(["ssh-keygen", "-q", *map(str, words)], check=True, stdin=subprocess.DEVNULL)


class Sshd:
    def __init__(self):
        need("sshd", "ssh", "unshare", "openssl")
        if os.getuid():
            missing("an account for sshd needs root")
        self.folder = Path(tempfile.mkdtemp(prefix="sshd-"))
        self.folder.chmod(0o755)
        self.home = self.folder / "home"
        self.home.mkdir()
        os.chown(self.home, _UID, _UID)
        self.port = free_ports(1)
        self.password = secrets.token_hex(8)
        self.key, self.known_hosts = self.folder / "id", self.folder / "known_hosts"
        self.config, self.log = self.folder / "config", self.folder / "log"
        for name in ("host", "id"):
            keygen("-t", "ed25519", "-N", "", "-f", self.folder / name)
        self.entry = f"[127.0.0.1]:{self.port} {(self.folder / 'host.pub').read_text()}"
        self.known_hosts.write_text(self.entry)
        self._process = None

    def start(self, server="", client="", shell="/bin/bash", pam="pam_unix.so"):
        folder = self.folder
        hashed = subprocess.check_output(["openssl", "passwd", "-6", self.password], text=True)
        account = f"guest:x:{_UID}:{_UID}::{self.home}:{shell}\n"
        contents = {
            "passwd": Path("/etc/passwd").read_text() + account,
            "shadow": f"guest:{hashed.strip()}:19000::::::\n",
            "pam": f"auth required {pam}\n"
            + "".join(f"{part} required pam_permit.so\n" for part in ("account", "session")),
            "codes": f"HOTP guest - {_SECRET}\n",
            "sshd_config": f"{server}\nListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\n"
            f"AuthorizedKeysFile {folder}/id.pub\nAllowUsers guest\nStrictModes no\nPidFile none\n"
            "UsePAM yes\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n",
            "config": f"{client}\nHost *\nHostName 127.0.0.1\nPort {self.port}\nUser guest\n"
            f"IdentityFile {self.key}\nUserKnownHostsFile {self.known_hosts}\n"
            "GlobalKnownHostsFile none\n",
        }
        for name, text in contents.items():
            (folder / name).write_text(text)
        os.makedirs("/run/sshd", exist_ok=True)
        script = (
            "mount --bind passwd /etc/passwd && mount --bind shadow /etc/shadow && "
            f"mount --bind pam /etc/pam.d/sshd && exec {shutil.which('sshd')} -D -E {self.log} "
            f"-f {folder}/sshd_config"
        )
        self._process = subprocess.Popen(["unshare", "--mount", "sh", "-c", script], cwd=folder)
        until(lambda: self.log.exists() and "listening" in self.log.read_text(), 10)

    @property
    def one_time_codes(self):
        return f"pam_oath.so usersfile={self.folder}/codes"

    def close(self):
        if self._process:
            self._process.terminate()
            self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
