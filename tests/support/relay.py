"""A loopback TCP relay that can be slow, or cut."""

import queue
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path


class Relay:
    def __init__(self, target_port, round_trip=0.0):
        self._target, self._delay = ("127.0.0.1", target_port), round_trip / 2
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.up = True
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def ssh_config(self, lab, path):
        """The lab's, through this relay."""
        text = Path(lab.ssh_config).read_text().replace(f"Port {lab.ssh_port}", f"Port {self.port}")
        path.write_text(f"{text}  HostKeyAlias [127.0.0.1]:{lab.ssh_port}\n")
        return str(path)

    def cut(self):
        self.up = False
        while self._sockets:
            with suppress(OSError), self._sockets.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if not self.up:
                    near.close()
                    continue
                far = socket.create_connection(self._target)
                self._sockets += [near, far]
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    line = queue.SimpleQueue()
                    threading.Thread(target=self._read, args=(source, line), daemon=True).start()
                    threading.Thread(target=self._write, args=(line, sink), daemon=True).start()

    def _read(self, source, line):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                line.put((time.monotonic() + self._delay, data))
        line.put((0, b""))

    @staticmethod
    def _write(line, sink):
        with suppress(OSError):
            while (item := line.get())[1]:
                time.sleep(max(0, item[0] - time.monotonic()))
                sink.sendall(item[1])
            sink.shutdown(socket.SHUT_WR)
