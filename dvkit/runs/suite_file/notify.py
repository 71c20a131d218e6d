"""The `notify:` of a suite: who hears of a run, and how. Its URLs are secrets."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from dvkit.checks.base.check import Check
from dvkit.errors import DvkitError, suggestion
from dvkit.models import Model, as_list
from dvkit.redaction import remember

# A password may hold any character, so only the last @ ends it.
_SMTP_URL = re.compile(
    r"(?P<scheme>smtps?)://(?:(?P<user>[^:]+)(?::(?P<password>.+))?@)?"
    r"(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[\da-f:]+\])(?::(?P<port>\d{1,5}))?/?",
    re.I,
)
_MAILBOX = r"[A-Za-z\d!#$%&'*+/=^_`{|}~-]+(?:\.[A-Za-z\d!#$%&'*+/=^_`{|}~-]+)*@[\w-]+(?:\.[\w-]+)*"
_ADDRESS = re.compile(rf"(?P<name>[^<>@\x00-\x1f]*)<(?P<inside>{_MAILBOX})>|{_MAILBOX}")


class SmtpServer(NamedTuple):
    """The parts of an SMTP URL."""

    tls: bool
    host: str
    port: int
    user: str
    password: SecretStr

    @classmethod
    def at(cls, url: str) -> "SmtpServer":
        parts = _SMTP_URL.fullmatch(url.strip())
        if not parts or int(parts["port"] or 0) > 65535:
            raise ValueError("write it as smtp://[user:password@]host:port, or smtps:// for TLS at once")
        tls = parts["scheme"].lower() == "smtps"
        user = unquote(parts["user"] or "")
        password = unquote(parts["password"] or "")
        port = int(parts["port"] or _default_port(tls, has_login=bool(user)))
        return cls(tls, parts["host"].strip("[]"), port, user, SecretStr(password))


def _default_port(tls: bool, has_login: bool) -> int:
    if tls:
        return 465
    return 587 if has_login else 25


def name_and_mailbox(address: str) -> tuple[str, str]:
    """`Data <data@example.com>` as its two parts, with the domain as mail servers spell it."""
    parts = _ADDRESS.fullmatch(address.strip())
    if not parts:
        raise ValueError(f"{address!r} is not one mail address, such as data@example.com. Put several in [ ]")
    local, _, domain = (parts["inside"] or parts[0]).rpartition("@")
    return (parts["name"] or "").strip(' "'), f"{local}@{domain.lower().encode('idna').decode()}"


def _address(address: str) -> str:
    name_and_mailbox(address)
    return address


Address = Annotated[str, AfterValidator(_address)]
Addresses = Annotated[tuple[Address, ...], BeforeValidator(as_list), Field(min_length=1)]


def _words(command: Any) -> list[Any]:
    # Splitting a line here would let a variable's value add words of its own.
    if isinstance(command, str) and " " in command:
        raise ValueError("give the program and its arguments as a list, such as [python, get_token.py]")
    return [str(word) if isinstance(word, Path) else word for word in as_list(command)]


class Email(Model):
    """The report by mail."""

    smtp: SecretStr
    """`smtp[s]://[user:password@]host:port`, best given as `${SMTP_URL}`."""
    token_command: Annotated[tuple[SecretStr, ...], BeforeValidator(_words)] = ()
    """A program that prints an OAuth 2 access token, and its arguments. `smtp` then has no password."""
    sender: Address = Field(alias="from")
    """The sender's address, such as `Data <data@example.com>`."""
    to: Addresses
    """The addresses that get the whole report."""
    when: Literal["always", "failure", "change"] = "always"
    """`failure` if a check failed or could not run; `change` if the trouble is not what was last told."""
    owners: dict[str, Addresses] = Field(default={})
    """Addresses for the names that checks give as their `owner`."""
    starttls: Literal["auto", "always", "never"] = "auto"
    """`auto` encrypts whenever the server offers it. A login is never sent without encryption."""
    ca_file: Path | None = None
    """The certificate of a private authority to trust, in PEM format."""
    attach_up_to_mb: float = Field(default=7, ge=0, le=100)
    """A larger report is linked instead. Encoding adds a third, and many servers stop at 10 MB."""

    @field_validator("smtp")
    @classmethod
    def _is_smtp_url(cls, url: SecretStr) -> SecretStr:
        remember(SmtpServer.at(url.get_secret_value()).password.get_secret_value())
        return url

    @model_validator(mode="after")
    def _login_is_encrypted(self) -> Self:
        if self.starttls == "never" and self.server.user and not self.server.tls:
            raise ValueError("a login is never sent over a plain connection. Remove starttls: never")
        return self

    @model_validator(mode="after")
    def _has_one_way_to_log_in(self) -> Self:
        server = self.server
        has_password = bool(server.password.get_secret_value())
        if self.token_command and (has_password or not server.user):
            raise ValueError("with token_command, write smtp as smtp://user@host:port, without a password")
        if server.user and not has_password and not self.token_command:
            raise ValueError("smtp has a user but no password. Write user:password@, or give token_command")
        return self

    @property
    def server(self) -> SmtpServer:
        return SmtpServer.at(self.smtp.get_secret_value())

    def addresses_of(self, owner: str) -> tuple[str, ...]:
        """Without `owners`, a plain name has no address: the report shows it, and it gets no digest."""
        if not self.owners and "@" not in owner:
            return ()
        if owner in self.owners:
            return self.owners[owner]
        if _ADDRESS.fullmatch(owner.strip()):
            return (owner,)
        hint = suggestion(owner, self.owners)
        raise DvkitError(f"The owner {owner!r} is neither a mail address nor a name under owners. {hint}")

    def require_owners_of(self, checks: Sequence[Check]) -> None:
        """Raises ValueError for an owner whom no mail could reach."""
        for check in checks:
            for owner in check.owner:
                try:
                    self.addresses_of(owner)
                except DvkitError as error:
                    raise ValueError(f"{check.title}: {error}") from None
            self.require_owners_of(check.on_fail)


class Channel(Model):
    """A chat room, phone or webhook. A URL alone is short for `{url: URL}`."""

    url: SecretStr
    """An Apprise URL, best given as a variable."""
    severity: Literal["warn", "fail", "error"] = "fail"
    """The mildest status that raises an alarm here."""

    @field_validator("url")
    @classmethod
    def _is_url(cls, url: SecretStr) -> SecretStr:
        text = url.get_secret_value().strip()
        if not re.match(r"[a-z][a-z\d]*://", text, re.I):
            raise ValueError("give an Apprise URL, such as slack://... or json://...")
        remember(text)
        return SecretStr(text)


def _channels(given: Any) -> list[Any]:
    return [each if isinstance(each, dict | Channel) else {"url": each} for each in as_list(given)]


class Notify(Model):
    """Where `dvkit report --send` delivers."""

    email: Email | None = None
    """The mail server, and who gets the report."""
    urls: Annotated[tuple[Channel, ...], BeforeValidator(_channels)] = ()
    """The chat rooms, phones or webhooks that get alarms, as Apprise URLs."""
    link: str | None = None
    """The web address of the folder of reports, for links in mail and chat."""

    @field_validator("link")
    @classmethod
    def _is_web_address(cls, link: str | None) -> str | None:
        if link and not re.fullmatch(r"(https?|file)://\S+", link):
            raise ValueError("give the address of the reports' folder, such as https://example.com/reports")
        return link
