"""Time the forecaster on many groups against one. The goal is at most 20 times for 1,000 groups."""

import argparse
from datetime import datetime, timedelta

import numpy as np

from benchmarks.common import call, race, ratio
from dvkit.analysis.forecast import forecast


def judging(days, groups):
    times = [datetime(2024, 1, 1) + timedelta(days=n) for n in range(days)]
    rates = np.outer(np.resize([1, 1, 1, 1, 1.2, 0.6, 0.4], days), np.geomspace(5000, 1, groups))
    values = np.random.default_rng(0).poisson(rates)
    return call(lambda: forecast(values, times, holidays="DE"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=800)
    parser.add_argument("--groups", type=int, default=1000)
    size = parser.parse_args()
    many = f"{size.groups:,} groups"
    timings = race({many: judging(size.days, size.groups), "one": judging(size.days, 1)}, rounds=5)
    ratio(f"Judging a day from {size.days}", timings, many, "one", at_most=20 * size.groups / 1000)
