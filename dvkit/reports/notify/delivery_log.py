"""What each recipient has been told. It is kept in the suite's history, as one note for each recipient.

A recipient is a mailbox in one role, such as `owner ann@example.com`, or a chat channel at one severity.
"""

from collections.abc import Collection, Mapping
from datetime import date
from typing import Any, NamedTuple

from dvkit.errors import DvkitError
from dvkit.reports.notify.alarms import Alarm, News, find_news
from dvkit.reports.notify.summary import ReportSummary
from dvkit.runs.history.keys import digest
from dvkit.runs.suite import Suite

MAX_REPORTS = 500
"""How many are remembered for each recipient: well over a year of days, or twenty days of hours."""


class Receipt(NamedTuple):
    """What a delivery changed for one recipient."""

    news: News
    was_mailed: bool


class _LoggedReport(NamedTuple):
    """A report whose news a recipient knows. The note stores the fields in this order."""

    report_id: str | None
    date: str
    was_mailed: bool


class DeliveryLog:
    """Without a suite, or while history is down, the log is empty: an alarm may repeat but is never lost."""

    def __init__(self, suite: Suite | None) -> None:
        self._suite = suite
        self._notes: Mapping[str, Any] = {}
        self.error: str | None = None
        """Why history could not be read or written."""
        if suite:
            try:
                self._notes = suite.past().notes()
            except DvkitError as error:
                self.error = str(error)

    def news_for(self, recipient: str, summary: ReportSummary, levels: Collection[str]) -> News:
        """What the report changes for a recipient who wants to hear of these statuses."""
        note = self._note(recipient)
        known = {key: Alarm(*fields) for key, fields in note.get("alarms", {}).items()}
        heard_until = note.get("until", "")
        if heard_until > date.today().isoformat():
            # A run for a future date must not make all others look belated.
            heard_until = ""
        if self._logged(recipient, summary):
            # Compared again after a later report, it would raise alarms that have since ended.
            return News([], [], [], known, heard_until)
        day = summary.date.isoformat()
        return find_news(known, summary.results, day, levels, summary.is_complete, heard_until)

    def has_report(self, recipient: str, summary: ReportSummary) -> bool:
        """Whether this very report was mailed to the recipient."""
        logged = self._logged(recipient, summary)
        return bool(logged and logged.was_mailed)

    def has_report_on(self, recipient: str, day: date) -> bool:
        """Whether any report on this date was mailed to the recipient."""
        return any(each.was_mailed and each.date == day.isoformat() for each in self._reports(recipient))

    def save(self, summary: ReportSummary, receipts: Mapping[str, Receipt]) -> None:
        """Log the report for each of these recipients."""
        if not receipts or not self._suite or self.error:
            return
        notes = {}
        for recipient, (news, was_mailed) in receipts.items():
            reports = [each for each in self._reports(recipient) if each.report_id != summary.report_id]
            reports.append(_LoggedReport(summary.report_id, summary.date.isoformat(), was_mailed))
            notes[digest(recipient)] = {
                "alarms": {key: list(alarm) for key, alarm in news.open_alarms.items()},
                "until": news.heard_until,
                "reports": [list(report) for report in reports[-MAX_REPORTS:]],
            }
        try:
            self._suite.past().keep_notes(notes)
        except DvkitError as error:
            self.error = str(error)

    def _logged(self, recipient: str, summary: ReportSummary) -> _LoggedReport | None:
        return next((each for each in self._reports(recipient) if each.report_id == summary.report_id), None)

    def _reports(self, recipient: str) -> list[_LoggedReport]:
        note = self._note(recipient)
        if "report" in note:
            # Earlier releases kept only the last one that was mailed.
            return [_LoggedReport(note["report"], note["date"], was_mailed=True)]
        return [_LoggedReport(*fields) for fields in note.get("reports", ())]

    def _note(self, recipient: str) -> dict[str, Any]:
        """A note is kept under a hash, since a recipient may be a secret URL."""
        return dict(self._notes.get(digest(recipient), {}))
