"""A real mail server and a real webhook on loopback, which keep what they are sent."""

import json
import socket
import ssl
from base64 import b64encode
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult

from tests.support.servers import free_port


class MailServer:
    """`replies` maps a recipient to the refusals that it gets, in turn, before it is accepted."""

    def __init__(self):
        self.envelopes, self.logins, self.replies = [], [], {}

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.replies.get(address):
            return self.replies[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        envelope.encrypted = bool(server.transport.get_extra_info("ssl_object"))
        envelope.greeting = session.host_name
        self.envelopes.append(envelope)
        return "250 OK"

    @property
    def mails(self):
        return [message_from_bytes(each.content, policy=policy.default) for each in self.envelopes]

    @property
    def recipients(self):
        return [each.rcpt_tos for each in self.envelopes]


class TokenMailServer(MailServer):
    """Offers XOAUTH2, and refuses a token as Gmail does: with a challenge that must be answered."""

    def __init__(self, token):
        super().__init__()
        self.token = token

    async def auth_XOAUTH2(self, server, arguments):
        login = await server.challenge_auth("")
        user, bearer = login.decode().removesuffix("\x01\x01").split("\x01")
        self.logins.append((user, bearer))
        if bearer == f"auth=Bearer {self.token}":
            return AuthResult(success=True)
        await server.challenge_auth('{"status": "401"}')
        return AuthResult(success=False, handled=False, message=f"535 Not {b64encode(login)} ({bearer})")


class _LongLines(SMTP):
    # What RFC 4954 asks a server to take during a login.
    line_length_limit = 12_288


class _Controller(Controller):
    def factory(self):
        return _LongLines(self.handler, **self.SMTP_kwargs)


@contextmanager
def mail_server(tls=None, certificate=None, password=None, port=None, token=None, **options):
    """`tls` is `starttls` or `tls`. With a `password` or `token`, even a plain connection offers a login."""
    server = TokenMailServer(token) if token else MailServer()

    def authenticate(smtp, session, envelope, mechanism, login):
        server.logins.append((login.login.decode(), login.password.decode()))
        return AuthResult(success=server.logins[-1][1] == password, handled=False)

    if tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate.configure_cert(context)
        options["tls_context" if tls == "starttls" else "ssl_context"] = context
    if password or token:
        options |= {"authenticator": authenticate, "auth_require_tls": False}
    server.port = port or free_port()
    server.url = f"smtp{'s' * (tls == 'tls')}://127.0.0.1:{server.port}"
    controller = _Controller(server, "127.0.0.1", server.port, server_hostname="test", **options)
    controller.start()
    try:
        yield server
    finally:
        controller.stop()


def certificate_for(host, ca_file):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_file)
    return authority.issue_cert(host)


@contextmanager
def dead_port():
    """Held, so that nothing else can listen there, and refusing every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls += 1
        if self.server.status == 200:
            self.server.posts.append(body)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def webhook():
    """It answers with its `status`, and keeps the `posts` that it accepted."""
    with HTTPServer(("127.0.0.1", 0), _Hook) as server:
        server.posts, server.calls, server.status = [], 0, 200
        server.url = f"json://127.0.0.1:{server.server_port}/hook/T0P-SECRET"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
