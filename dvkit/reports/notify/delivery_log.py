"""What each listener has been told, kept in the suite's history."""

from collections.abc import Collection
from datetime import date
from typing import Any, NamedTuple

from dvkit.errors import DvkitError
from dvkit.reports.notify.alarms import Alarm, News, news
from dvkit.reports.notify.summary import Summary
from dvkit.runs.history.keys import digest
from dvkit.runs.suite import Suite

MAX_REPORTS = 500
"""How many are remembered for each listener: well over a year of days, or twenty days of hours."""


class _Offer(NamedTuple):
    """A report whose news a listener knows."""

    mark: str | None
    date: str
    was_mailed: bool


class Ledger:
    """Without its history it knows of nothing told, so an alarm may be repeated but is never lost."""

    def __init__(self, suite: Suite | None) -> None:
        self._suite = suite
        self.fault: str | None = None
        try:
            self._notes = suite.past().notes() if suite else {}
        except DvkitError as error:
            self._notes, self.fault = {}, str(error)

    def news_for(self, listener: str, summary: Summary, levels: Collection[str]) -> News:
        note = self._note(listener)
        given = {key: Alarm(*fields) for key, fields in note.get("alarms", {}).items()}
        # A run for a date to come must not make all others old.
        heard_until = note["until"] if note.get("until", "~") <= date.today().isoformat() else ""
        if self._offer(listener, summary):
            # Weighed again after a later report, it would raise alarms that have since ended.
            return News([], [], [], given, heard_until)
        return news(given, summary.results, summary.date.isoformat(), levels, summary.whole, heard_until)

    def has(self, listener: str, summary: Summary) -> bool:
        """Whether this very report has reached the listener."""
        offer = self._offer(listener, summary)
        return bool(offer and offer.was_mailed)

    def has_heard_of(self, listener: str, summary: Summary) -> bool:
        """Whether any report on this one's date has reached the listener."""
        day = summary.date.isoformat()
        return any(offer.was_mailed and offer.date == day for offer in self._offers(listener))

    def keep(self, summary: Summary, told: dict[str, tuple[News, bool]]) -> None:
        """For each listener, the report's news that is now known to them, and whether they were mailed it."""
        notes = {}
        for listener, (known, was_mailed) in told.items():
            offers = [offer for offer in self._offers(listener) if offer.mark != summary.mark]
            offers.append(_Offer(summary.mark, summary.date.isoformat(), was_mailed))
            notes[digest(listener)] = {
                "alarms": {key: list(alarm) for key, alarm in known.standing.items()},
                "until": known.heard_until,
                "reports": [list(offer) for offer in offers[-MAX_REPORTS:]],
            }
        try:
            if notes and self._suite and not self.fault:
                self._suite.past().keep_notes(notes)
        except DvkitError as error:
            self.fault = str(error)

    def _offer(self, listener: str, summary: Summary) -> _Offer | None:
        offers = {offer.mark: offer for offer in self._offers(listener) if offer.mark}
        return offers.get(summary.mark or "")

    def _offers(self, listener: str) -> list[_Offer]:
        note = self._note(listener)
        if "report" in note:
            # Earlier releases kept only the last one that was mailed.
            return [_Offer(note["report"], note["date"], was_mailed=True)]
        return [_Offer(*fields) for fields in note.get("reports", ())]

    def _note(self, listener: str) -> dict[str, Any]:
        """Kept under a hash, since a listener may be a secret URL."""
        return dict(self._notes.get(digest(listener), {}))
