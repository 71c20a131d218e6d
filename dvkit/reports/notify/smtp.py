"""Hands mails to an SMTP server, and says who did not get theirs."""

import smtplib
import socket
import ssl
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from dvkit import formatting
from dvkit.errors import DvkitError
from dvkit.redaction import redact
from dvkit.reports.notify.email import Letter
from dvkit.reports.notify.retry import Failure, attempts
from dvkit.runs.suite_file.notify import Email, Server, name_and_mailbox

TIMEOUT_SECONDS = 30
TOO_LARGE = 552


def send(letters: Sequence[Letter], email: Email, folder: Path) -> dict[str, Failure]:
    """Each mailbox that did not get its letter, and why. A retry goes only to those who still lack it."""
    failures: dict[str, Failure] = {}
    waiting = {mailbox for letter in letters for mailbox in letter.recipients}
    for _ in attempts(while_any=waiting):
        untried = set(waiting)
        failures = {mailbox: failure for mailbox, failure in failures.items() if mailbox not in waiting}
        try:
            with _session(email, folder) as smtp:
                for letter in letters:
                    if recipients := [mailbox for mailbox in letter.recipients if mailbox in untried]:
                        failures |= _hand_over(smtp, name_and_mailbox(email.sender)[1], recipients, letter)
                        untried.difference_update(recipients)
        except (OSError, DvkitError) as error:
            failures |= dict.fromkeys(untried, _explained(error, email.server))
        waiting.intersection_update(mailbox for mailbox, failure in failures.items() if failure.passing)
    return failures


@contextmanager
def _session(email: Email, folder: Path) -> Iterator[smtplib.SMTP]:
    server = email.server
    # smtplib's own choice of a name to greet with asks the DNS, which can stall for seconds.
    place = (server.host, server.port, socket.gethostname())
    smtp = (
        smtplib.SMTP_SSL(*place, timeout=TIMEOUT_SECONDS, context=_verifying(email, folder))
        if server.tls
        else smtplib.SMTP(*place, timeout=TIMEOUT_SECONDS)
    )
    with closing(smtp):
        if smtp.sock and not ("." in place[2] and place[2].isascii()):
            # RFC 5321 wants a full name or else the address, and strict servers refuse anything less.
            address = smtp.sock.getsockname()[0]
            smtp.local_hostname = f"[IPv6:{address}]" if ":" in address else f"[{address}]"
        smtp.ehlo_or_helo_if_needed()
        if not server.tls and email.starttls != "never":
            if smtp.has_extn("starttls"):
                smtp.starttls(context=_verifying(email, folder))
                smtp.ehlo()
            elif server.user or email.starttls == "always":
                withheld = "the password" if server.user else "the mail"
                raise DvkitError(
                    f"the server offers no STARTTLS, so {withheld} was not sent over a plain connection. "
                    "Use its port for STARTTLS (often 587), or smtps:// with its port for TLS (often 465)"
                )
        if server.user:
            _log_in(smtp, server)
        yield smtp
        with suppress(OSError):
            smtp.quit()


def _verifying(email: Email, folder: Path) -> ssl.SSLContext:
    ca_file = folder / email.ca_file.expanduser() if email.ca_file else None
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise DvkitError(f"the ca_file {ca_file} is missing, or is no certificate in PEM format") from None


def _log_in(smtp: smtplib.SMTP, server: Server) -> None:
    password = server.password.get_secret_value()
    if (server.user + password).isascii():
        smtp.login(server.user, password)
        return
    # smtplib's login knows only ASCII, though the PLAIN mechanism is defined on UTF-8.
    code, reply = smtp.docmd("AUTH PLAIN", b64encode(f"\0{server.user}\0{password}".encode()).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)


def _hand_over(
    smtp: smtplib.SMTP, sender: str, recipients: list[str], letter: Letter, attach: bool = True
) -> dict[str, Failure]:
    try:
        refused = smtp.sendmail(sender, recipients, letter.as_bytes(attach))
    except smtplib.SMTPRecipientsRefused as error:
        # A server that closes midway names one recipient, though none has the mail.
        refused = dict.fromkeys(recipients, list(error.recipients.values())[-1]) | error.recipients
    except (smtplib.SMTPSenderRefused, smtplib.SMTPDataError) as error:
        if error.smtp_code == TOO_LARGE and attach:
            return _hand_over(smtp, sender, recipients, letter, attach=False)
        what = f"the sender {sender}" if isinstance(error, smtplib.SMTPSenderRefused) else "the mail"
        return dict.fromkeys(recipients, _refusal(what, error.smtp_code, error.smtp_error))
    return {mailbox: _refusal("the recipient", *reply) for mailbox, reply in refused.items()}


def _refusal(what: str, code: int, reply: bytes | str) -> Failure:
    said = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    said = formatting.clipped(" ".join(redact(said).split()))
    return Failure(f"the server refused {what} ({code} {said})", passing=code < 500)


def _explained(error: Exception, server: Server) -> Failure:
    match error:
        case DvkitError():
            return Failure(str(error))
        case ssl.SSLCertVerificationError():
            return Failure(
                f"the server's certificate is not trusted ({error.verify_message}). Use the host name that "
                "it was issued for and, if a private authority issued it, name that one's in ca_file"
            )
        case ssl.SSLError(reason="WRONG_VERSION_NUMBER" | "RECORD_LAYER_FAILURE") if server.tls:
            return Failure("the server does not speak TLS on this port. For STARTTLS, write smtp://")
        case smtplib.SMTPAuthenticationError():
            # The reply is left out, since some servers repeat what they were sent.
            problem = f"the server refused the login ({error.smtp_code}). Check the user and password"
            return Failure(problem, passing=error.smtp_code < 500)
        case smtplib.SMTPResponseException():
            return _refusal("the connection", error.smtp_code, error.smtp_error)
        case smtplib.SMTPException() if not isinstance(error, smtplib.SMTPServerDisconnected):
            return Failure(f"the server takes no such login ({error}). Leave it out, or use another port")
    cause = getattr(error, "strerror", None) or error
    hint = "" if server.tls else ", and write smtps:// if that port expects TLS at once"
    return Failure(f"the server did not answer ({cause}). Check the host and port in smtp{hint}", True)
