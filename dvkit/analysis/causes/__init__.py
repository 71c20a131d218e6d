"""Root cause search: the few segments that account for a deviation. See docs/methods.md.

- `deviations` is the entry point. It turns sums and ratios into a deviation and a size for each cell.
- `segments` proposes where the deviation may lie, by a beam search over combinations of values.
- `significance` keeps the segments that are more than chance.
"""

from dvkit.analysis.causes.deviations import Cause, search

__all__ = ["Cause", "search"]
