"""A TCP proxy on loopback that behaves as a bad link: slow, stalled or cut."""

import contextlib
import socket
import threading
import time


class Proxy:
    """`up` and `down` are bytes a second towards the server and from it, or 0 for any."""

    def __init__(self, server_port: int, up: int = 0, down: int = 0) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self.server_port = server_port
        self.rates = {"up": up, "down": down}
        self.bytes = {"up": 0, "down": 0}
        self.cuts_after: int | None = None  # the next connection, after this many bytes up
        self.flowing = threading.Event()
        self.flowing.set()
        self._ends: list[socket.socket] = []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        most, self.cuts_after = self.cuts_after, None
        address = "127.0.0.1", self.server_port
        with client, contextlib.suppress(OSError), socket.create_connection(address) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._ends += client, server
            down = threading.Thread(target=self._pump, args=[server, client, "down"], daemon=True)
            down.start()
            self._pump(client, server, "up", most)
            down.join()

    def _pump(
        self, source: socket.socket, sink: socket.socket, way: str, most: int | None = None
    ) -> None:
        free_at = 0.0
        with contextlib.suppress(OSError):
            while data := source.recv(self.rates[way] // 200 or 65536):
                self.flowing.wait()
                if most is not None and (most := most - len(data)) < 0:
                    break
                if rate := self.rates[way]:
                    # A sleep that ends late does not slow the link.
                    free_at = max(free_at, time.monotonic() - 0.002) + len(data) / rate
                    time.sleep(max(free_at - time.monotonic(), 0))
                sink.sendall(data)
                self.bytes[way] += len(data)
        _shut(source, sink)

    def cut(self) -> None:
        ends, self._ends = self._ends, []
        _shut(*ends)

    def close(self) -> None:
        _shut(self._listener)
        self.flowing.set()
        self.cut()


def _shut(*ends: socket.socket) -> None:
    for end in ends:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
