"""Tells people of a run: the report by mail, and alarms in chat."""

from dvkit.reports.notify.delivery import Outcome, deliver, deliver_unreadable, has_channels, require_channels

__all__ = ["Outcome", "deliver", "deliver_unreadable", "has_channels", "require_channels"]
