"""Tells people of a report: the report by mail, and alarms in chat.

`delivery` decides who is due what. It reduces the report to a `summary`, compares that with the
`delivery_log` to find each recipient's new `alarms`, and sends through `email` and `smtp`, or `chat`.
"""
