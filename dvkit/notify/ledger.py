"""What each listener has been told, kept in the suite's history."""

from collections.abc import Collection
from datetime import date
from typing import Any

from dvkit.errors import DvkitError
from dvkit.history.keys import digest
from dvkit.notify.alarms import Alarm, News, news
from dvkit.notify.summary import Summary
from dvkit.suites.suite import Suite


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
        return news(given, summary.results, summary.date.isoformat(), levels, summary.whole, heard_until)

    def has(self, listener: str, summary: Summary) -> bool:
        """Whether this very report has reached the listener."""
        return bool(summary.mark) and self._note(listener).get("report") == summary.mark

    def has_heard_of(self, listener: str, summary: Summary) -> bool:
        """Whether any report on this one's date has reached the listener."""
        return bool(self._note(listener).get("date") == summary.date.isoformat())

    def keep(self, told: dict[str, tuple[News, Summary | None]]) -> None:
        """For each listener, the news that is now known to them, and the report if they got it."""
        notes = {
            digest(listener): self._note(listener)
            | {
                "alarms": {key: list(alarm) for key, alarm in known.standing.items()},
                "until": known.heard_until,
            }
            | ({"report": got.mark, "date": got.date.isoformat()} if got else {})
            for listener, (known, got) in told.items()
        }
        try:
            if notes and self._suite and not self.fault:
                self._suite.past().keep_notes(notes)
        except DvkitError as error:
            self.fault = str(error)

    def _note(self, listener: str) -> dict[str, Any]:
        """Kept under a hash, since a listener may be a secret URL."""
        return dict(self._notes.get(digest(listener), {}))
