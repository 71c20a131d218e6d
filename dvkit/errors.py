"""The errors that users meet."""

from collections.abc import Iterable
from difflib import get_close_matches

MAX_NAMES_LISTED = 15


class DvkitError(Exception):
    """Something that the user can mend. The message names the cause and the cure."""

    def _render_traceback_(self) -> list[str]:
        # IPython's hook: a notebook shows the message alone, as the terminal does.
        return [f"{type(self).__name__}: {self}"]


class ChecksFailed(DvkitError):
    """Raised by `raise_for_status` when a check failed or could not run."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The nearest known name or, when none is near, the names that there are."""
    by_folded = {str(each).casefold(): str(each) for each in known}
    if near := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]}?"
    names = list(by_folded.values())
    more = len(names) - MAX_NAMES_LISTED
    listed = ", ".join(names[:MAX_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")
    return f"Choose from: {listed}." if names else "There are none."
