"""Runs suites unattended, on their cron lines."""
