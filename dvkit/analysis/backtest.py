"""Judge every point of a pandas Series as the trend check would have."""

from datetime import timedelta
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from dvkit.analysis.arrays import Floats
from dvkit.analysis.forecast import forecast
from dvkit.analysis.forecast.lasting import Timeline
from dvkit.analysis.forecast.levels import judge_levels
from dvkit.analysis.forecast.seasons import MONTH
from dvkit.errors import DvkitError

MAX_PERIODS = 200_000
# Times that fill less of their grid than this are events, not periods.
MIN_FILLED = 0.2


def backtest(
    series: "pd.Series[float]", holidays: str | None = None, sensitivity: float = 1.0, method: str = "learned"
) -> pd.DataFrame:
    """Judge each row of a Series with a DatetimeIndex from earlier rows alone.

    Gives `value, expected, low, high, status` on the same index. The status is `fail` for a new alarm,
    `ongoing` while the figure has not returned from one, and `skip` where the value is missing or has
    too little past. `holidays` is a code such as `DE` or `DE-BY`, a higher
    `sensitivity` narrows the band, and `method` is `learned` or `classic`.

    Example:
        judged = dv.backtest(daily_revenue, holidays="DE")
        judged[judged.status == "fail"]
    """
    if not isinstance(series, pd.Series) or not isinstance(series.index, pd.DatetimeIndex):
        raise DvkitError(
            "backtest needs a Series with a DatetimeIndex, "
            "such as frame.set_index(pd.to_datetime(frame['day']))['amount']."
        )
    # Periods go by the clock on the wall, unless that shows one of them twice.
    index = series.index.tz_localize(None)
    if series.index.tz is not None and index.has_duplicates:
        index = series.index.tz_convert(None) + (series.index.min().utcoffset() or timedelta())
    values = _numbers(series)
    grid = _grid(index.sort_values())
    at = grid.get_indexer(index)
    on_grid = np.full(len(grid), np.nan)
    on_grid[at] = values
    times = list(grid.to_pydatetime())
    band = forecast(
        on_grid, times, holidays=holidays, sensitivity=sensitivity, method=method, judge=len(grid)
    )
    levels = judge_levels(on_grid[:, None], band, Timeline.of(times, len(grid), accept=(), failed=()))
    expected = levels.expected[at, 0]
    low = levels.low[at, 0]
    high = levels.high[at, 0]
    outside = (values < low) | (values > high)
    status = np.select(
        [np.isnan(values + expected), levels.age[at, 0] > 0, outside],
        ["skip", "ongoing", "fail"],
        "pass",
    )
    columns = {"value": values, "expected": expected, "low": low, "high": high, "status": status}
    return pd.DataFrame(columns, index=series.index)


def _numbers(series: "pd.Series[float]") -> Floats:
    if not pd.api.types.is_any_real_numeric_dtype(series):
        for time, value in series.dropna().items():
            if not isinstance(value, Real | Decimal):
                raise DvkitError(
                    f"The value at {time} is {value!r}, not a number. Try pd.to_numeric(series)."
                )
    values = np.asarray(series.to_numpy(dtype=float, na_value=np.nan), dtype=np.float64)
    if np.isinf(values).any():
        time = series.index[np.isinf(values)][0]
        raise DvkitError(f"The value at {time} is infinite. Replace it with NaN to leave that period out.")
    return values


def _grid(index: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Every period from the first to the last, including those that the index lacks."""
    if index.hasnans:
        raise DvkitError("The index holds a missing time. Drop it with series[series.index.notna()].")
    if index.has_duplicates:
        time = index[index.duplicated()][0]
        raise DvkitError(f"{time} is in the index twice. Add up its rows with series.groupby(level=0).sum().")
    if len(index) < 2:
        return index
    gaps = index[1:] - index[:-1]
    step = gaps.min()
    monthly = step >= MONTH and ((index.day == 1).all() or (index.day == index.days_in_month).all())
    periods = (index[-1] - index[0]) // step + 1
    if periods * MIN_FILLED <= len(index) and step >= timedelta(minutes=1):
        if periods > MAX_PERIODS:
            raise DvkitError(
                f"The series spans {periods:,} periods, and the limit is {MAX_PERIODS:,}. "
                "Take a shorter part, or longer periods with series.resample('h').sum()."
            )
        months = f"{round(step.days / 30.4)}{'MS' if index[0].day == 1 else 'ME'}"
        grid = pd.date_range(index[0], index[-1], freq=months if monthly else step)
        if index.isin(grid).all():
            return grid
    raise DvkitError(
        f"The times are not evenly spaced periods of a minute or more: the nearest two are {step} apart. "
        "Make periods of them, for example with series.resample('D').sum()."
    )
