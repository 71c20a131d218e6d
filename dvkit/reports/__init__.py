"""Reports: papermill runs a template, and the executed notebook becomes one page.

`reporting` leads through the steps. It starts a `kernel`, fills in and executes the `notebook`, gets the
results from the `recorder` inside the kernel, renders the `page`, saves it in the `archive`, and updates the
`status` page. The package `notify` delivers a report, and `schedule` does all of it unattended.
"""

from dvkit.reports.archive import Report
from dvkit.reports.reporting import report

__all__ = ["Report", "report"]
