"""Composes a report's mail: the subject, plain text, HTML with charts, and the page as an attachment."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from dvkit import formatting
from dvkit.checks.base.finding import WORST_FIRST
from dvkit.reports.notify import png
from dvkit.reports.notify.plotly_charts import from_plotly
from dvkit.reports.notify.summary import ReportSummary, SummaryEntry, entries_of
from dvkit.runs.suite_file.notify import Email, name_and_mailbox
from dvkit.views import chart_spec, style

# Gmail cuts off a body of more than about 100 kB.
MAX_ENTRIES = 15
MAX_BRIEFS = 8
MAX_CHARTS = 6
MAX_NAMES = 10


class _NameList(NamedTuple):
    """A line for the results that get no entry of their own."""

    status: str
    heading: str
    names: str


@dataclass(frozen=True)
class ReportMail:
    """One mail, to one or more mailboxes."""

    summary: ReportSummary
    settings: Email
    to: Sequence[str]
    """The addresses that the mail shows."""
    recipients: Sequence[str]
    """The mailboxes that it goes to: those of `to` that do not have it yet."""
    recovered: Sequence[str] = ()
    """The names of the recipients' earlier alarms that have ended."""

    @property
    def subject(self) -> str:
        return _header(f"[{self.summary.label}] {self.summary.suite}: {self.summary.headline.sentence}")

    def as_bytes(self, attach: bool = True) -> bytes:
        """The mail as it is sent. With `attach` it carries the page, unless that is too large."""
        attachment = self._attachment() if attach else None
        closing = self._closing(is_attached=bool(attachment))
        mail = self._with_headers()
        mail.set_content(_encodable(self._text(closing)))
        mail.add_alternative(_encodable(self._html(closing)), subtype="html")
        body: Any = mail.get_body(["html"])
        for cid, picture in self._pictures.values():
            name = f"{cid.partition('.')[0]}.png"
            body.add_related(picture.png, "image", "png", cid=f"<{cid}>", disposition="inline", filename=name)
        if attachment:
            mail.add_attachment(
                attachment.read_bytes(), "text", "html", filename=attachment.name, params={"charset": "utf-8"}
            )
        return mail.as_bytes()

    def _with_headers(self) -> EmailMessage:
        mail = EmailMessage(SMTP.clone(cte_type="7bit"))
        # The policy would move a subject that just fits a line to the next, so that it begins with a space.
        mail.set_raw("Subject", Header(self.subject, header_name="Subject").encode())
        mail["From"] = _address(self.settings.sender)
        mail["To"] = [_address(address) for address in self.to]
        mail["Date"] = formatdate(localtime=True)
        mail["Message-ID"] = self._message_id
        # Asks for no out-of-office replies; the second is Exchange's own way to say so.
        mail["Auto-Submitted"] = "auto-generated"
        mail["X-Auto-Response-Suppress"] = "OOF, AutoReply"
        return mail

    def _attachment(self) -> Path | None:
        page = self.summary.page
        if page and page.stat().st_size <= self.settings.attach_up_to_mb * 1e6:
            return page
        return None

    @cached_property
    def _message_id(self) -> str:
        """The same on a retry, so that mail programs drop a copy."""
        _, mailbox = name_and_mailbox(self.settings.sender)
        return make_msgid(domain=mailbox.rpartition("@")[2])

    @cached_property
    def _entries(self) -> list[SummaryEntry]:
        """The problems or, on a day without any, the key figures that were verified."""
        return self.summary.entries() or entries_of([result for result, _ in self.summary.charts])

    @cached_property
    def _pictures(self) -> dict[int, tuple[str, png.Picture]]:
        """The Content-ID and the picture of each entry that has one, by the entry's index."""
        charts = []
        for index, entry in enumerate(self._entries[:MAX_ENTRIES]):
            chart = self.summary.chart_of(entry.result)
            if chart is not None:
                charts.append((index, chart))
        # Short, since a folded Content-ID is encoded, and then matches no picture.
        token = sha256(self._message_id.encode()).hexdigest()[:16]
        pictures = {}
        for number, (index, chart) in enumerate(charts[:MAX_CHARTS], 1):
            # A chart that cannot be drawn must not stop the mail.
            with suppress(ArithmeticError, LookupError, ValueError):
                spec = from_plotly(chart) if "layout" in chart else chart_spec.from_dict(chart)
                pictures[index] = (f"chart-{number}.{token}@dvkit", png.paint(spec))
        return pictures

    def _name_lists(self) -> list[_NameList]:
        lists = []

        def add(status: str, heading: str, names: Sequence[str]) -> None:
            if names:
                text = formatting.listed(map(formatting.clipped, names), MAX_NAMES)
                lists.append(_NameList(status, heading, f"{text}."))

        unlisted = self._entries[MAX_ENTRIES:]
        if unlisted:
            count = sum(entry.count for entry in unlisted)
            add(unlisted[0].status, f"{count:,} more", [entry.title for entry in unlisted])
        results = self.summary.results
        recovered = [result.name for result in results if result.change == "recovered"]
        add("pass", "Recovered", list(dict.fromkeys([*recovered, *self.recovered])))
        add(
            "skip", style.STATUS_WORDS["skip"], [result.name for result in results if result.status == "skip"]
        )
        add("skip", "Not run", self.summary.left_out)
        return lists

    def _closing(self, is_attached: bool) -> str:
        """The sentence that says where the full report is."""
        if is_attached:
            return "The full report is attached. Open it in a browser for every check, with rows and SQL."
        if not self.summary.page:
            return "There is no report to attach."
        where = "" if self.summary.link else f" It is kept at {self.summary.page}"
        why = "too large to attach" if self.settings.attach_up_to_mb else "not attached"
        return f"The full report is {why}.{where}"

    def _text(self, closing: str) -> str:
        headline = self.summary.headline
        paragraphs = [f"{self.summary.suite}: {headline.sentence} {headline.tally}".strip()]
        for entry in self._entries[:MAX_ENTRIES]:
            notes = f" ({'; '.join(entry.notes)})" if entry.notes else ""
            lines = [f"{entry.word.upper()}: {entry.headline}"]
            lines += [f"{label}: {text}" for label, text in entry.facts.items()]
            lines.append(f"Check: {entry.title}{notes}")
            if entry.message != entry.headline:
                lines.append(entry.message)
            lines += [sentence for sentence in entry.why if sentence not in entry.facts.values()]
            paragraphs.append("\n  ".join(map(_single_spaced, lines)))
        for name_list in self._name_lists():
            paragraphs.append(_single_spaced(f"{name_list.heading}: {name_list.names}"))
        paragraphs.append(closing)
        if self.summary.link:
            paragraphs.append(self.summary.link)
        return "\n\n".join(paragraphs) + "\n"

    def _html(self, closing: str) -> str:
        counts = Counter(result.status for result in self.summary.results if result.kind != "run")
        return _template().render(
            subject=self.subject,
            summary=self.summary,
            tally=[(status, f"{counts[status]:,}") for status in WORST_FIRST if counts[status]],
            entries=self._entries[:MAX_ENTRIES],
            briefs=[entry for entry in self._entries[:MAX_BRIEFS] if "Next step" in entry.facts],
            pictures=self._pictures,
            lists=self._name_lists(),
            closing=closing,
        )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    constants = {
        "colours": style.STATUS_COLOURS,
        "status_words": style.STATUS_WORDS,
        "width": png.WIDTH,
        "ink": style.INK,
        "muted": style.MUTED,
        "grid": style.GRID,
    }
    return environment.from_string(Path(__file__).with_name("mail.html").read_text("utf-8"), constants)


def _address(address: str) -> Address:
    name, mailbox = name_and_mailbox(address)
    user, domain = mailbox.rsplit("@", 1)
    return Address(_header(name), user, domain)


def _header(text: str) -> str:
    """One line, in which nothing is taken for an encoded word and decoded into a line break."""
    return _single_spaced(_encodable(text)).replace("=?", "= ?")


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


def _encodable(text: str) -> str:
    """The text without NUL characters and lone surrogates, which a mail cannot carry."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}").encode(errors="replace").decode()
