"""Forecasting: the band in which a figure is normal, judged from its own past. See docs/methods.md.

- `bands` is the entry point. Its `forecast` gives each period's expected value and limits.
- `learned` makes those limits, from `smoothing` (exponential smoothing), `seasons` (the calendar)
  and `traits` (what kind of series it is).
- `levels` turns bands into verdicts on figures, and `shares` on a mix of categories.
- `lasting` keeps a flagged change open until the figure returns, for both of them.
"""

from dvkit.analysis.forecast.bands import Band, forecast, least_past, periods_of_past
from dvkit.analysis.forecast.seasons import falls_on

__all__ = ["Band", "falls_on", "forecast", "least_past", "periods_of_past"]
