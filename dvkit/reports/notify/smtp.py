"""Hands mails to an SMTP server, and says who did not get theirs and why."""

import smtplib
import socket
import ssl
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from dvkit import formatting
from dvkit.errors import DvkitError
from dvkit.redaction import redact, remember
from dvkit.reports.notify.email import ReportMail
from dvkit.reports.notify.retry import DeliveryFailure, attempts
from dvkit.reports.notify.token_command import TokenCommandError, access_token
from dvkit.runs.suite_file.notify import Email, SmtpServer, name_and_mailbox

TIMEOUT_SECONDS = 30
# SMTP's reply codes.
AUTHENTICATED = 235
CHALLENGE = 334
FIRST_PERMANENT_ERROR = 500
TOO_LARGE = 552


def send(mails: Sequence[ReportMail], settings: Email, folder: Path) -> dict[str, DeliveryFailure]:
    """Send the mails, and return the failure of each mailbox that did not get its own.

    A retry goes only to those whose failure was temporary. `folder` is where relative paths start.
    """
    failures: dict[str, DeliveryFailure] = {}
    waiting = {mailbox for mail in mails for mailbox in mail.recipients}
    if not waiting:
        return failures
    for _ in attempts():
        failures = {mailbox: failure for mailbox, failure in failures.items() if mailbox not in waiting}
        failures |= _attempt(mails, waiting, settings, folder)
        waiting = {mailbox for mailbox, failure in failures.items() if failure.is_temporary}
        if not waiting:
            break
    return failures


def _attempt(
    mails: Sequence[ReportMail], mailboxes: set[str], settings: Email, folder: Path
) -> dict[str, DeliveryFailure]:
    """Send the mails of these mailboxes over one connection."""
    _, sender = name_and_mailbox(settings.sender)
    failures: dict[str, DeliveryFailure] = {}
    untried = set(mailboxes)
    try:
        with _session(settings, folder) as smtp:
            for mail in mails:
                recipients = [mailbox for mailbox in mail.recipients if mailbox in untried]
                if recipients:
                    failures |= _send_one(smtp, sender, recipients, mail)
                    untried.difference_update(recipients)
    except (OSError, DvkitError) as error:
        failures |= dict.fromkeys(untried, _failure_of(error, settings))
    return failures


@contextmanager
def _session(settings: Email, folder: Path) -> Iterator[smtplib.SMTP]:
    """A connection that is encrypted and logged in as the settings ask."""
    server = settings.server
    # Asked for first, so that the server does not tire of waiting for a slow command.
    token = access_token(settings.token_command, folder) if settings.token_command else None
    with closing(_connect(settings, folder)) as smtp:
        _greet(smtp)
        if not server.tls and settings.starttls != "never":
            _start_tls(smtp, settings, folder)
        if token:
            _log_in_with_token(smtp, server.user, token)
        elif server.user:
            _log_in(smtp, server)
        yield smtp
        with suppress(OSError):
            smtp.quit()


def _connect(settings: Email, folder: Path) -> smtplib.SMTP:
    server = settings.server
    # smtplib's own choice of a name to greet with asks the DNS, which can stall for seconds.
    own_name = socket.gethostname()
    if server.tls:
        context = _tls_context(settings, folder)
        return smtplib.SMTP_SSL(server.host, server.port, own_name, timeout=TIMEOUT_SECONDS, context=context)
    return smtplib.SMTP(server.host, server.port, own_name, timeout=TIMEOUT_SECONDS)


def _greet(smtp: smtplib.SMTP) -> None:
    """RFC 5321 wants a full host name or else the address, and strict servers refuse anything less."""
    is_full_name = "." in smtp.local_hostname and smtp.local_hostname.isascii()
    if smtp.sock and not is_full_name:
        address = smtp.sock.getsockname()[0]
        smtp.local_hostname = f"[IPv6:{address}]" if ":" in address else f"[{address}]"
    smtp.ehlo_or_helo_if_needed()


def _start_tls(smtp: smtplib.SMTP, settings: Email, folder: Path) -> None:
    """Encrypt the connection if the server can. If not, only a mail without a login may go."""
    has_login = bool(settings.server.user)
    if smtp.has_extn("starttls"):
        smtp.starttls(context=_tls_context(settings, folder))
        smtp.ehlo()
    elif has_login or settings.starttls == "always":
        secret = "the token" if settings.token_command else "the password"
        withheld = secret if has_login else "the mail"
        raise DvkitError(
            f"the server offers no STARTTLS, so {withheld} was not sent over a plain connection. "
            "Use its port for STARTTLS (often 587), or smtps:// with its port for TLS (often 465)"
        )


def _tls_context(settings: Email, folder: Path) -> ssl.SSLContext:
    """A context that verifies the server's certificate."""
    ca_file = folder / settings.ca_file.expanduser() if settings.ca_file else None
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise DvkitError(f"the ca_file {ca_file} is missing, or is no certificate in PEM format") from None


def _log_in(smtp: smtplib.SMTP, server: SmtpServer) -> None:
    password = server.password.get_secret_value()
    if (server.user + password).isascii():
        smtp.login(server.user, password)
        return
    # smtplib's login knows only ASCII, though the PLAIN mechanism is defined on UTF-8.
    credentials = b64encode(f"\0{server.user}\0{password}".encode()).decode()
    code, reply = smtp.docmd("AUTH PLAIN", credentials)
    if code != AUTHENTICATED:
        raise smtplib.SMTPAuthenticationError(code, reply)


def _log_in_with_token(smtp: smtplib.SMTP, user: str, token: str) -> None:
    """Log in by the mechanism XOAUTH2, as Microsoft 365 and Gmail define it."""
    if "XOAUTH2" not in smtp.esmtp_features.get("auth", "").upper().split():
        raise DvkitError("the server offers no login with a token (XOAUTH2). Use a password instead")
    credentials = b64encode(f"user={user}\x01auth=Bearer {token}\x01\x01".encode()).decode()
    remember(credentials)
    # A token may be longer than a command is allowed to be, so it goes on a line of its own.
    code, reply = smtp.docmd("AUTH XOAUTH2")
    if code == CHALLENGE:
        code, reply = smtp.docmd(credentials)
    if code == CHALLENGE:
        # Gmail first describes a failure, and gives its code only after an empty line.
        code, reply = smtp.docmd("")
    if code != AUTHENTICATED:
        raise smtplib.SMTPAuthenticationError(code, reply)


def _send_one(
    smtp: smtplib.SMTP, sender: str, recipients: list[str], mail: ReportMail, attach: bool = True
) -> dict[str, DeliveryFailure]:
    """Send one mail. If the server finds it too large, send it again without the attachment."""
    try:
        refused = smtp.sendmail(sender, recipients, mail.as_bytes(attach))
    except smtplib.SMTPRecipientsRefused as error:
        # A server that closes midway names one recipient, though none has the mail.
        last_reply = list(error.recipients.values())[-1]
        refused = dict.fromkeys(recipients, last_reply) | error.recipients
    except (smtplib.SMTPSenderRefused, smtplib.SMTPDataError) as error:
        if error.smtp_code == TOO_LARGE and attach:
            return _send_one(smtp, sender, recipients, mail, attach=False)
        what = f"the sender {sender}" if isinstance(error, smtplib.SMTPSenderRefused) else "the mail"
        return dict.fromkeys(recipients, _refusal(what, error.smtp_code, error.smtp_error))
    return {mailbox: _refusal("the recipient", code, reply) for mailbox, (code, reply) in refused.items()}


def _refusal(what: str, code: int, reply: bytes | str) -> DeliveryFailure:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    text = formatting.clipped(" ".join(redact(text).split()))
    return DeliveryFailure(f"the server refused {what} ({code} {text})", code < FIRST_PERMANENT_ERROR)


def _failure_of(error: Exception, settings: Email) -> DeliveryFailure:
    """The cause and the cure of an error that ended the session."""
    server = settings.server
    match error:
        case TokenCommandError():
            return DeliveryFailure(str(error), is_temporary=True)
        case DvkitError():
            reason = str(error)
        case ssl.SSLCertVerificationError():
            reason = (
                f"the server's certificate is not trusted ({error.verify_message}). Use the host name that "
                "it was issued for and, if a private authority issued it, name that one's in ca_file"
            )
        case ssl.SSLError(reason="WRONG_VERSION_NUMBER" | "RECORD_LAYER_FAILURE") if server.tls:
            reason = "the server does not speak TLS on this port. For STARTTLS, write smtp://"
        case smtplib.SMTPAuthenticationError():
            # The reply is left out, since some servers repeat what they were sent.
            cure = "Check the user and password. If it takes only OAuth 2, give token_command"
            if settings.token_command:
                cure = "Check that the token is meant for SMTP, and that it may send as this user"
            reason = f"the server refused the login ({error.smtp_code}). {cure}"
            return DeliveryFailure(reason, is_temporary=error.smtp_code < FIRST_PERMANENT_ERROR)
        case smtplib.SMTPResponseException():
            return _refusal("the connection", error.smtp_code, error.smtp_error)
        case smtplib.SMTPException() if not isinstance(error, smtplib.SMTPServerDisconnected):
            cure = "Leave it out, use another port, or give token_command for OAuth 2"
            reason = f"the server takes no such login ({error}). {cure}"
        case _:
            cause = getattr(error, "strerror", None) or error
            hint = "" if server.tls else ", and write smtps:// if that port expects TLS at once"
            reason = f"the server did not answer ({cause}). Check the host and port in smtp{hint}"
            return DeliveryFailure(reason, is_temporary=True)
    return DeliveryFailure(reason)
