"""A sample shop and warehouse, with five faults planted in the last day's load."""

from dvkit.demo.shop import build

__all__ = ["build"]
