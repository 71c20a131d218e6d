"""No listener takes a report on part of a suite for an all-clear."""

from datetime import date

import pandas as pd

import dvkit as dv
from dvkit.notify import deliver


def test_chat_readers_and_owners_all_hear_what_was_left_out(suite, report, server, hook):
    table = dv.table(pd.DataFrame({"id": [1], "v": [None], "d": [date(2026, 3, 11)]}), name="sales", time="d")
    checks = [
        dv.NotNull(name="ids", table=table, column="id", owner="owner@example.com"),
        dv.NotNull(name="values", table=table, column="v"),
    ]
    part = dv.Suite(checks=checks).select("ids").run("2026-03-11").to_dict()
    settings = suite(server.url, hook.url, when="change")
    deliver(settings, report({"ids": part["results"][0] | {"status": "fail"}}))
    deliver(settings, report(run=part, partial=True))

    subjects = [mail["Subject"] for mail in server.mails[2:]]
    assert [subject.split()[0] for subject in subjects] == ["[PARTIAL]"] * 2
    for said in [*subjects, str(hook.posts[-1])]:
        assert "1 other check of the suite was not run" in said and "can be trusted" not in said
