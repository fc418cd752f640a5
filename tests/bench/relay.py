"""Usage: relay.py MILLISECONDS HOST...  Gives the operator's ssh to these hosts that round trip, in the background."""

import contextlib
import os
import pathlib
import queue
import socket
import sys
import threading
import time

ONE_WAY = int(sys.argv[1]) / 2000


def carry(source: socket.socket, target: socket.socket) -> None:
    in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with contextlib.suppress(OSError):
            while True:
                due, chunk = in_flight.get()
                time.sleep(max(0, due - time.monotonic()))
                if not chunk:
                    return target.shutdown(socket.SHUT_WR)
                target.sendall(chunk)

    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=deliver).start()
    with contextlib.suppress(OSError):
        while chunk := source.recv(1 << 20):
            in_flight.put((time.monotonic() + ONE_WAY, chunk))
    in_flight.put((0, b""))


def serve(listener: socket.socket, host: str) -> None:
    while True:
        near, far = listener.accept()[0], socket.create_connection((host, 22))
        for ends in (near, far), (far, near):
            threading.Thread(target=carry, args=ends).start()


listeners = {host: socket.create_server(("127.0.0.1", 0)) for host in sys.argv[2:]}
config = pathlib.Path.home() / ".ssh/config"
entries = [
    f"Host {host}\n  HostName 127.0.0.1\n  HostKeyAlias {host}\n  Port {listener.getsockname()[1]}\n"
    for host, listener in listeners.items()
]
config.write_text("".join(entries) + config.read_text())
# The child ends with the `scripts/lab exec` that it is in.
if os.fork() == 0:
    for host, listener in listeners.items():
        threading.Thread(target=serve, args=(listener, host)).start()
    threading.Event().wait()
