"""Takes one question from ssh to the hpcconsole that started it, and prints the answer."""

import os
import socket
import sys

if __name__ == "__main__":
    text, asker = sys.argv[1:]
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(os.environ["HPCCONSOLE_ASKPASS_SOCKET"])
        link.sendall(os.fsencode("\0".join([asker, os.getenv("SSH_ASKPASS_PROMPT", ""), text])))
        link.shutdown(socket.SHUT_WR)
        answer = link.makefile("rb").read()
    if not answer.endswith(b"\n"):
        sys.exit(1)
    sys.stdout.buffer.write(answer)
