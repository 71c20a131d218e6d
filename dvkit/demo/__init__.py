"""A sample shop and warehouse, with four faults planted in the last day's load."""

from dvkit.demo.shop import build

__all__ = ["build"]
