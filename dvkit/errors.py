"""The errors that users meet."""

from collections.abc import Iterable
from difflib import get_close_matches

MAX_NAMES_LISTED = 15


class DvkitError(Exception):
    """An error that the user can correct. The message names the cause and the cure."""

    def _render_traceback_(self) -> list[str]:
        # IPython's hook: a notebook shows the message alone, as the terminal does.
        return [f"{type(self).__name__}: {self}"]


class ChecksFailed(DvkitError):
    """Raised by `raise_for_status` when a check failed or could not run."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The nearest known name or, when none is near, the names that there are."""
    by_folded = {str(each).casefold(): str(each) for each in known}
    close_matches = get_close_matches(name.casefold(), by_folded, n=1)
    if close_matches:
        return f"Did you mean {by_folded[close_matches[0]]}?"
    names = list(by_folded.values())
    if not names:
        return "There are none."
    listed = ", ".join(names[:MAX_NAMES_LISTED])
    if len(names) > MAX_NAMES_LISTED:
        listed += f" and {len(names) - MAX_NAMES_LISTED} more"
    return f"Choose from: {listed}."
