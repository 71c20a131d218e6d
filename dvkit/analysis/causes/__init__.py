"""The few segments that account for a deviation. docs/methods.md gives the method.

`locating` turns sums and ratios into deviations, `segments` proposes where they may lie, and `culprits`
keeps those that are more than chance.
"""

from dvkit.analysis.causes.locating import Cause, search

__all__ = ["Cause", "search"]
