"""Alarms in chat rooms, on phones and at webhooks, through Apprise."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from dvkit import formatting
from dvkit.reports.notify.alarms import News
from dvkit.reports.notify.retry import Failure, attempts
from dvkit.reports.notify.summary import Summary, entries
from dvkit.runs.suite_file.notify import Channel

MAX_ALARMS = 5
TIMEOUT_SECONDS = 30
MIN_ROOM = 1000
"""Apprise gives 160 as the limit of an SMS, but gateways join several."""
MARKUP_BYTES = 50
# What makes a mention or a disguised link in one service or another: @here, <@U1>, <!channel>, [a](b).
_ACTIVE = re.compile(r"@|<(?=\S)|\](?=\()")
# Apprise escapes text for the services that it knows to read Markdown. These read it even in plain text.
ALWAYS_MARKDOWN = ("Discord", "Mattermost")
_MARKDOWN = re.compile(r"[\\*~|`]|(?<![^\W_])_|_(?![^\W_])")


class Message(NamedTuple):
    """In plain text."""

    kind: str
    title: str
    lines: list[str]
    link: str | None

    def body(self, room: int = sys.maxsize) -> str:
        """In at most `room` bytes. The longest lines are cut, so that every alarm is still named."""
        lines = [line.encode(errors="replace") for line in self.lines]
        room -= len(self.link or "") + len("…\n".encode()) * len(lines)
        most = max(map(len, lines))
        while most and sum(min(len(line), most) for line in lines) > room:
            most -= 1
        cut = (line[:most].decode(errors="ignore") + "…" * (len(line) > most) for line in lines)
        return "\n".join([*cut, *filter(None, [self.link])])


def message(summary: Summary, news: News) -> Message:
    raised = entries(news.raised)
    lines = [summary.verdict]
    for entry in raised[:MAX_ALARMS]:
        lines.append(" ".join([f"{entry.word}: {entry.title}. {entry.message}", *entry.why[:1]]))
    if more := sum(entry.count for entry in raised[MAX_ALARMS:]):
        lines.append(f"And {more:,} more.")
    for heading, names in (("Recovered", news.recovered), ("Less severe now", news.eased)):
        if names:
            lines.append(f"{heading}: {formatting.listed(map(formatting.clipped, names))}.")
    if earlier := len(news.standing) - len(news.raised):
        lines.append(f"Still open: {formatting.counted(earlier, 'earlier alarm')}.")
    what = raised[0].word if raised else "Recovered" if news.recovered else "Less severe"
    kind = "success" if not raised else "warning" if raised[0].status == "warn" else "failure"
    return Message(kind, _inert(f"{summary.suite}: {what.lower()}"), list(map(_inert, lines)), summary.link)


def _inert(text: str) -> str:
    return _ACTIVE.sub("\\g<0>\N{ZERO WIDTH SPACE}", " ".join(text.split()))


def post(channel: Channel, message: Message) -> Failure | None:
    import apprise

    # Without addresses for its icons, Apprise makes no chat program fetch them from the web.
    asset = apprise.AppriseAsset(
        app_id="dvkit", app_desc="dvkit", app_url="", image_url_mask="", image_url_logo=""
    )
    with _unlogged():
        service = apprise.Apprise.instantiate(channel.url.get_secret_value(), asset=asset)
        if not service:
            return Failure("Apprise does not understand this URL. Compare it with its list of services")
        if str(service.service_name) in ALWAYS_MARKDOWN and service.resolve_format("text") == "text":
            title, *lines = (_MARKDOWN.sub(r"\\\g<0>", text) for text in (message.title, *message.lines))
            message = message._replace(title=title, lines=lines)
        # Unless the URL says to split or cut it, Apprise sends a text whole, and the service refuses it.
        room = max(service.body_maxlen, MIN_ROOM) - len(message.title.encode(errors="replace")) - MARKUP_BYTES
        body = message.body(room) if service.overflow_mode == "upstream" else message.body()
        options: dict[str, Any] = {"body_format": "text", "timeout": TIMEOUT_SECONDS}
        waiting, failure = [apprise.Apprise(service, asset=asset)], None
        for _ in attempts(while_any=waiting):
            with waiting[0].notify(body, message.title, message.kind, **options) as result:
                failure = None if result else _explained(" ".join(entry.message for entry in result.logs()))
            if not (failure and failure.passing):
                waiting.clear()
        return failure


def _explained(log: str) -> Failure:
    """Only the HTTP status is taken from Apprise's log, which may also hold parts of the URL."""
    if not (found := re.search(r"error=(\d{3})\b", log)):
        return Failure("the service could not be reached. Check the URL and the network", passing=True)
    status = int(found[1])
    passing = status >= 500 or status in (408, 429)
    return Failure(f"the service answered with HTTP {status}" + ". Check the URL" * (not passing), passing)


@contextmanager
def _unlogged() -> Iterator[None]:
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
