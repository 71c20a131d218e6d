"""Which periods the explorer's chart spans: the one in view and, if it can, the one that was checked."""

from dvkit.analysis.evidence.base import PERIODS_SHOWN
from dvkit.tables.window import Window
from dvkit.views.explorer.queries import ViewState

# More periods than this would be too narrow to click.
MAX_PERIODS = 120


def chart_range(state: ViewState, picked: Window, checked: Window) -> tuple[Window, int]:
    """The chart's `newest` and `reach` once this period is picked."""
    newest = state.newest or checked
    spanned = max(state.reach, PERIODS_SHOWN)
    has_picked = _periods_spanned(picked, newest, spanned)
    if has_picked and _periods_spanned(checked, newest, spanned):
        return newest, state.reach

    earlier, later = sorted([picked, checked], key=lambda window: window.end)
    reach = _periods_spanned(earlier, later, MAX_PERIODS)
    if reach:
        return later, reach if reach > PERIODS_SHOWN else 0
    return (newest, state.reach) if has_picked else (picked, 0)


def _periods_spanned(first: Window, last: Window, most: int) -> int | None:
    """How many periods a chart from the first to the last has. None if that is more than `most`."""
    return next((back + 1 for back in range(most) if last.earlier(back) == first), None)
