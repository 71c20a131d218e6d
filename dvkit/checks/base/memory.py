"""What checks may ask of earlier runs. This one remembers nothing; history implements it."""

from datetime import date, datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dvkit.checks.base.check import Check
    from dvkit.checks.base.finding import Finding


class Memory:
    def memos(self, check: "Check", before: date, most: int | None = None) -> dict[date, Any]:
        """The check's `Finding.memo` of each earlier run date, oldest first; of the last `most` only."""
        return {}

    def baseline(self, check: "Check") -> Any:
        """The memo that was first seen, or last taken by `dvkit accept`; None if there is none."""
        return None

    def accepted_days(self, check: "Check") -> set[date]:
        """The flagged days that a user has taken as right."""
        return set()

    def failed_days(self, check: "Check", before: date) -> list[date]:
        """The earlier days, oldest first, on which the check's last recorded verdict was a failure."""
        return []

    def is_accepted(self, check: "Check", day: date, finding: "Finding") -> bool:
        """Whether the user took these figures as right for the day, and not others that it had then."""
        return False

    def examined_until(self, check: "Check", before: datetime | None = None) -> datetime | None:
        """Where the last completed examination of a `since_last_run` window ended, short of `before`."""
        return None
