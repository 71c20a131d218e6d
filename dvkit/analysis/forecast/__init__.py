"""The band in which a figure is normal, judged from its own past. docs/methods.md gives the method.

`limits` is the way in. The `learned` band is a `baseline` with the effects of the `seasons`, on an axis that
suits the series' `texture`. `shares` does the same for a mix of categories. `levels` gives the verdicts
on figures, in which a change that was flagged stays open by the rule in `lasting`.
"""

from dvkit.analysis.forecast.limits import Band, forecast, least_past, periods_of_past
from dvkit.analysis.forecast.seasons import falls_on

__all__ = ["Band", "falls_on", "forecast", "least_past", "periods_of_past"]
