"""Runs suites unattended, on their cron lines.

`state` works out which jobs are due and keeps them on disk, `report_process` runs `dvkit report` as a child
process, and `scheduler` holds the loop that joins the two and delivers each report.
"""
