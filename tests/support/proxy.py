"""A link on loopback to a test server, which can go silent as a firewall or a dead router makes it."""

import socket
from contextlib import contextmanager, suppress
from threading import Event, Thread

import sqlalchemy as sa


class Link:
    """Once `silent` is set, or the client has sent `last_words`, nothing passes and nothing is closed."""

    def __init__(self, server, port):
        self.url = server.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
        self.silent = Event()
        self.last_words = None
        self.sockets = []
        self._server = (server.host, server.port)

    def serve(self, listener):
        with suppress(OSError):
            while True:
                client = listener.accept()[0]
                self.sockets.append(client)
                if self.silent.is_set():
                    continue
                server = socket.create_connection(self._server)
                self.sockets.append(server)
                Thread(target=self._forward, args=(client, server), daemon=True).start()
                Thread(target=self._forward, args=(server, client), daemon=True).start()

    def _forward(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                if self.last_words and self.last_words in data:
                    self.silent.set()
                if self.silent.is_set():
                    return
                target.sendall(data)
            if not self.silent.is_set():
                target.shutdown(socket.SHUT_WR)


@contextmanager
def link_to(url):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        link = Link(sa.make_url(url), listener.getsockname()[1])
        Thread(target=link.serve, args=(listener,), daemon=True).start()
        try:
            yield link
        finally:
            for each in (listener, *link.sockets):
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
                each.close()
