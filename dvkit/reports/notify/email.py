"""A summary as a mail: subject, HTML body with charts, plain text, and the report attached."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import jinja2

from dvkit import formatting
from dvkit.checks.base.finding import TROUBLE, WORST_FIRST
from dvkit.reports.notify import png
from dvkit.reports.notify.summary import Entry, Summary, entries
from dvkit.runs.suite_file.notify import Email, name_and_mailbox
from dvkit.views import style

# Gmail cuts off a body of more than about 100 kB.
MAX_ENTRIES = 15
MAX_CHARTS = 6
MAX_NAMES = 10


@dataclass(frozen=True)
class Letter:
    summary: Summary
    email: Email
    to: Sequence[str]
    """The addresses that the mail shows."""
    recipients: Sequence[str]
    """The mailboxes that it goes to: those of `to` that do not have it yet."""
    recovered: Sequence[str] = ()

    @property
    def subject(self) -> str:
        return _header(f"[{self.summary.label}] {self.summary.suite}: {self.summary.verdict}")

    def as_bytes(self, attach: bool = True) -> bytes:
        page = self.summary.page
        attached = (
            page if attach and page and page.stat().st_size <= self.email.attach_up_to_mb * 1e6 else None
        )
        closing = self._closing(bool(attached))
        mail = EmailMessage(SMTP.clone(cte_type="7bit"))
        mail["Subject"] = self.subject
        mail["From"] = _address(self.email.sender)
        mail["To"] = [_address(address) for address in self.to]
        mail["Date"] = formatdate(localtime=True)
        mail["Message-ID"] = self._id
        # Asks for no out-of-office replies; the second is Exchange's own way to say so.
        mail["Auto-Submitted"] = "auto-generated"
        mail["X-Auto-Response-Suppress"] = "OOF, AutoReply"
        mail.set_content(_encodable(self._text(closing)))
        mail.add_alternative(_encodable(self._html(closing)), subtype="html")
        body: Any = mail.get_body(["html"])
        for cid, picture in self._pictures.values():
            name = f"{cid.partition('.')[0]}.png"
            body.add_related(picture.png, "image", "png", cid=f"<{cid}>", disposition="inline", filename=name)
        if attached:
            mail.add_attachment(
                attached.read_bytes(), "text", "html", filename=attached.name, params={"charset": "utf-8"}
            )
        return mail.as_bytes()

    @cached_property
    def _id(self) -> str:
        """The same on a retry, so that mail programs drop a copy."""
        return make_msgid(domain=name_and_mailbox(self.email.sender)[1].rpartition("@")[2])

    @cached_property
    def _entries(self) -> list[Entry]:
        return entries([each for each in self.summary.results if each["status"] in (*TROUBLE, "pending")])

    @cached_property
    def _pictures(self) -> dict[int, tuple[str, png.Picture]]:
        figures, shown = self.summary.figures, self._entries[:MAX_ENTRIES]
        charted = [entry.index for entry in shown if entry.index in figures][:MAX_CHARTS]
        # Short, since a folded Content-ID is encoded, and then matches no picture.
        pictures, mark = {}, sha256(self._id.encode()).hexdigest()[:16]
        for n, index in enumerate(charted, 1):
            # Figures that cannot be drawn must not cost the mail.
            with suppress(ArithmeticError, LookupError, ValueError):
                pictures[index] = f"chart-{n}.{mark}@dvkit", png.paint(figures[index])
        return pictures

    def _lists(self) -> list[tuple[str, str, str]]:
        """A status, a heading and names, for what gets no entry of its own."""
        rest, results = self._entries[MAX_ENTRIES:], self.summary.results
        recovered = [result["name"] for result in results if result.get("change") == "recovered"]
        skipped = [result["name"] for result in results if result["status"] == "skip"]
        lists = [
            (rest[0].status if rest else "", f"{sum(e.count for e in rest):,} more", [e.title for e in rest]),
            ("pass", "Recovered", list(dict.fromkeys([*recovered, *self.recovered]))),
            ("skip", style.STATUS_WORDS["skip"], skipped),
            ("skip", "Not run", list(self.summary.left_out)),
        ]
        return [
            (status, heading, formatting.listed(map(formatting.clipped, names), MAX_NAMES) + ".")
            for status, heading, names in lists
            if names
        ]

    def _closing(self, attached: bool) -> str:
        if attached:
            return "The full report is attached. Open it in a browser for every check, with rows and SQL."
        if not self.summary.page:
            return "There is no report to attach."
        where = "" if self.summary.link else f" It is kept at {self.summary.page}"
        why = "too large to attach" if self.email.attach_up_to_mb else "not attached"
        return f"The full report is {why}.{where}"

    def _text(self, closing: str) -> str:
        blocks = [f"{self.summary.suite}: {self.summary.verdict}"]
        for entry in self._entries[:MAX_ENTRIES]:
            notes = f" ({'; '.join(entry.notes)})" if entry.notes else ""
            lines = [f"{entry.word.upper()}: {entry.title}{notes}", entry.message, *entry.why]
            blocks.append("\n  ".join(" ".join(line.split()) for line in lines))
        blocks += [" ".join(f"{heading}: {names}".split()) for _, heading, names in self._lists()]
        return "\n\n".join([*blocks, closing, *filter(None, [self.summary.link])]) + "\n"

    def _html(self, closing: str) -> str:
        counts = Counter(result["status"] for result in self.summary.results if result["check"] != "run")
        return _template().render(
            subject=self.subject,
            summary=self.summary,
            tally=[(status, f"{counts[status]:,}") for status in WORST_FIRST if counts[status]],
            entries=self._entries[:MAX_ENTRIES],
            pictures=self._pictures,
            lists=self._lists(),
            closing=closing,
        )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    look = {"colours": style.STATUS_COLOURS, "status_words": style.STATUS_WORDS, "width": png.WIDTH}
    look |= {"ink": style.INK, "muted": style.MUTED, "grid": style.GRID}
    return environment.from_string(Path(__file__).with_name("mail.html").read_text("utf-8"), look)


def _address(address: str) -> Address:
    name, mailbox = name_and_mailbox(address)
    return Address(_header(name), *mailbox.rsplit("@", 1))


def _header(text: str) -> str:
    """One line, in which nothing is taken for an encoded word and decoded into a line break."""
    return " ".join(_encodable(text).split()).replace("=?", "= ?")


def _encodable(text: str) -> str:
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}").encode(errors="replace").decode()
