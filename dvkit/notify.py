"""Delivers a report by mail and chat. The parts that do the work are in `dvkit.reports.notify`."""

from dvkit.reports.notify.delivery import deliver

__all__ = ["deliver"]
