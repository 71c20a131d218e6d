"""Composes alarms as plain text, and posts them to chat rooms, phones and webhooks through Apprise."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from dvkit import formatting
from dvkit.reports.notify.alarms import News
from dvkit.reports.notify.retry import DeliveryFailure, attempts
from dvkit.reports.notify.summary import ReportSummary, SummaryEntry, entries_of
from dvkit.runs.suite_file.notify import Channel

MAX_ALARMS = 5
TIMEOUT_SECONDS = 30
MIN_BODY_BYTES = 1000
"""Apprise gives 160 as the limit of an SMS, but gateways join several."""
MARKUP_BYTES = 50
"""Left free for the markup that a service puts around the title."""
# What makes a mention or a disguised link in one service or another: @here, <@U1>, <!channel>, [a](b).
_MENTION_OR_LINK = re.compile(r"@|<(?=\S)|\](?=\()")
# Apprise escapes text for the services that it knows to read Markdown. These read it even in plain text.
_ALWAYS_MARKDOWN = ("Discord", "Mattermost")
_MARKDOWN = re.compile(r"[\\*~|`]|(?<![^\W_])_|_(?![^\W_])")


class ChatMessage(NamedTuple):
    """An alarm in plain text."""

    kind: str
    """Apprise's type of message: `failure`, `warning` or `success`."""
    title: str
    lines: list[str]
    link: str | None

    def body(self, max_bytes: int = sys.maxsize) -> str:
        """The text in at most `max_bytes`. The longest lines are cut, so that every alarm is still named."""
        encoded = [line.encode(errors="replace") for line in self.lines]
        reserved = len(self.link or "") + len("…\n".encode()) * len(encoded)
        limit = max(map(len, encoded))
        while limit and sum(min(len(line), limit) for line in encoded) > max_bytes - reserved:
            limit -= 1
        lines = [_cut(line, limit) for line in encoded]
        if self.link:
            lines.append(self.link)
        return "\n".join(lines)


def _cut(line: bytes, limit: int) -> str:
    text = line[:limit].decode(errors="ignore")
    return f"{text}…" if len(line) > limit else text


def compose(summary: ReportSummary, news: News) -> ChatMessage:
    """The message that tells a channel its news."""
    raised = entries_of(news.raised)
    lines = [summary.verdict]
    for entry in raised[:MAX_ALARMS]:
        lines.append(" ".join([f"{entry.word}: {entry.title}. {entry.message}", *entry.why[:1]]))
    unlisted = sum(entry.count for entry in raised[MAX_ALARMS:])
    if unlisted:
        lines.append(f"And {unlisted:,} more.")
    for heading, names in (("Recovered", news.recovered), ("Less severe now", news.eased)):
        if names:
            lines.append(f"{heading}: {formatting.listed(map(formatting.clipped, names))}.")
    still_open = len(news.open_alarms) - len(news.raised)
    if still_open:
        lines.append(f"Still open: {formatting.counted(still_open, 'earlier alarm')}.")

    kind, headline = _kind_and_headline(raised, news)
    title = f"{summary.suite}: {headline}"
    return ChatMessage(kind, _escape(title), [_escape(line) for line in lines], summary.link)


def _kind_and_headline(raised: list[SummaryEntry], news: News) -> tuple[str, str]:
    if not raised:
        return "success", "recovered" if news.recovered else "less severe"
    kind = "warning" if raised[0].status == "warn" else "failure"
    return kind, raised[0].word.lower()


def _escape(text: str) -> str:
    """One line, in which nothing from the data becomes a mention or a link."""
    return _MENTION_OR_LINK.sub("\\g<0>\N{ZERO WIDTH SPACE}", " ".join(text.split()))


def _escape_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def post(channel: Channel, message: ChatMessage) -> DeliveryFailure | None:
    """Post the message, again after a temporary failure. Returns the last failure, if it did not arrive."""
    import apprise

    # Without addresses for its icons, Apprise makes no chat program fetch them from the web.
    asset = apprise.AppriseAsset(
        app_id="dvkit", app_desc="dvkit", app_url="", image_url_mask="", image_url_logo=""
    )
    with _library_logs_hidden():
        service = apprise.Apprise.instantiate(channel.url.get_secret_value(), asset=asset)
        if not service:
            return DeliveryFailure(
                "Apprise does not understand this URL. Compare it with its list of services"
            )
        title, body = _fit_to_service(message, service)
        sender = apprise.Apprise(service, asset=asset)
        options: dict[str, Any] = {"body_format": "text", "timeout": TIMEOUT_SECONDS}
        failure = None
        for _ in attempts():
            with sender.notify(body, title, message.kind, **options) as result:
                if result:
                    return None
                failure = _failure_in(" ".join(entry.message for entry in result.logs()))
            if not failure.is_temporary:
                break
        return failure


def _fit_to_service(message: ChatMessage, service: Any) -> tuple[str, str]:
    """The title and the body, escaped and cut as the service needs."""
    if str(service.service_name) in _ALWAYS_MARKDOWN and service.resolve_format("text") == "text":
        lines = [_escape_markdown(line) for line in message.lines]
        message = message._replace(title=_escape_markdown(message.title), lines=lines)
    if service.overflow_mode != "upstream":
        return message.title, message.body()
    # Unless the URL says to split or cut it, Apprise sends a long text whole, and the service refuses it.
    title_bytes = len(message.title.encode(errors="replace"))
    max_bytes = max(service.body_maxlen, MIN_BODY_BYTES) - title_bytes - MARKUP_BYTES
    return message.title, message.body(max_bytes)


def _failure_in(log: str) -> DeliveryFailure:
    """Only the HTTP status is taken from Apprise's log, which may also hold parts of the URL."""
    found = re.search(r"error=(\d{3})\b", log)
    if not found:
        reason = "the service could not be reached. Check the URL and the network"
        return DeliveryFailure(reason, is_temporary=True)
    status = int(found[1])
    reason = f"the service answered with HTTP {status}"
    if status >= 500 or status in (408, 429):
        return DeliveryFailure(reason, is_temporary=True)
    return DeliveryFailure(f"{reason}. Check the URL")


@contextmanager
def _library_logs_hidden() -> Iterator[None]:
    """These libraries log URLs, and would do so through any handler that the application has set up."""
    loggers = [logging.getLogger(name) for name in ("apprise", "urllib3")]
    before = [logger.propagate for logger in loggers]
    for logger in loggers:
        logger.propagate = False
    try:
        yield
    finally:
        for logger, propagate in zip(loggers, before, strict=True):
            logger.propagate = propagate
