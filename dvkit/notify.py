"""Delivers a report by mail and chat. The parts that do the work are in `dvkit.reports.notify`."""

from dvkit.reports.archive import Report
from dvkit.reports.notify.delivery import Delivery, DeliveryResult
from dvkit.runs.suite import Suite


def deliver(
    suite: Suite, report: Report, *, dry_run: bool = False, again: bool = False, news_only: bool = False
) -> DeliveryResult:
    """Mail the report and post its alarms, to those who are due them and do not have them yet.

    Args:
        suite: The suite whose `notify` says whom to tell.
        report: A report from `dv.report` or `dv.Report.load`.
        dry_run: Write each mail as an `.eml` file beside the report, and contact nobody.
        again: Mail everyone, whatever `when` says, and also those who have the report.
        news_only: Skip those who have a report on this date, unless something has changed for them.

    Returns:
        Sentences on what was `done`, and on any `problems`. A channel that is down does not stop the others.

    Example:
        from dvkit.notify import deliver

        result = deliver(dv.Suite.load("dvkit.yml"), dv.report("dvkit.yml"))
        print(result.done, result.problems)
    """
    return Delivery(suite, report, dry_run=dry_run, again=again, news_only=news_only).send()
