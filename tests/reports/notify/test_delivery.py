import logging
from email import message_from_bytes

import pytest
from click.testing import CliRunner

from dvkit.cli.main import cli
from dvkit.errors import DvkitError
from dvkit.notify import deliver
from dvkit.reports.notify.delivery import deliver_unreadable
from dvkit.reports.notify.summary import ReportSummary
from dvkit.runs.history.keys import digest
from dvkit.runs.suite import Suite
from tests.support.listeners import dead_port, webhook

WEEK = ["pass", "fail", "fail", "pending", "fail", "warn", "pass", "pass"]


def text_of(mail):
    return mail.get_body(["plain"]).get_content()


@pytest.mark.parametrize(
    ("when", "days"), [("always", range(8)), ("failure", [1, 2, 4]), ("change", [1, 5, 6])]
)
def test_when(suite, report, server, when, days):
    for day, status in enumerate(WEEK):
        deliver(suite(server.url, when=when), report({"a": status}, day=10 + day))
    sent = [next(mail.iter_attachments()).get_filename() for mail in server.mails]
    assert sent == [f"shop-2026-03-{10 + day}.html" for day in days]


def test_a_change_that_could_not_be_mailed_is_mailed_with_the_next_run(suite, report, server):
    server.replies = {"b@example.com": ["550 Mailbox full"]}
    for day in (11, 12, 13):
        deliver(suite(server.url, when="change", to=["a@example.com", "b@example.com"]), report(day=day))
    assert server.recipients == [["a@example.com"], ["b@example.com"]]


def test_each_owner_gets_one_digest_of_their_own_trouble(suite, report, server):
    made = report(
        {
            "tax": {"status": "fail", "owner": ["finance"]},
            "which orders": {"status": "fail", "after": "tax"},
            "fees": {"status": "warn", "owner": ["ann@example.com", "data@example.com"]},
            "clicks": {"status": "fail"},
            "stock": {"status": "pass", "owner": ["depot@example.com"], "table": "stock"},
            "visits": {"status": "skip", "owner": ["web@example.com"], "table": "visits"},
            "visits: has rows": {"status": "fail", "check": "has_rows", "table": "visits"},
        }
    )
    assert not deliver(suite(server.url, owners={"finance": "ann@example.com"}), made).problems
    assert server.recipients == [["data@example.com"], ["ann@example.com"], ["web@example.com"]]
    _, anns, webs = map(text_of, server.mails)
    assert all(f"said of {name}" in anns for name in ("tax", "fees", "which orders")) and "clicks" not in anns
    assert "said of visits: has rows" in webs


def test_an_unknown_owner_is_reported_even_while_the_check_passes(suite, report, server):
    made = report({"tax": {"status": "pass", "owner": ["finanse"]}})
    outcome = deliver(suite(server.url, owners={"finance": "ann@example.com"}), made)
    assert "Did you mean finance?" in outcome.problems[0] and len(server.mails) == 1


def test_an_alarm_from_a_rerun_of_an_old_date_does_not_silence_todays(suite, report, hook):
    settings, told = suite(urls=[hook.url]), []
    for day, status in [(4, "pass"), (1, "fail"), (1, "fail"), (5, "fail"), (6, "fail")]:
        deliver(settings, report({"a": status}, day=day))
        told.append(len(hook.posts))
    assert told == [0, 1, 1, 2, 2]


def test_a_report_is_mailed_once_unless_asked_again(suite, report, server):
    settings, made = suite(server.url), report()
    deliver(settings, made)
    assert deliver(settings, made).done == ["data@example.com has this report already."]
    deliver(settings, made, again=True)
    assert len(server.mails) == 2


def test_a_dry_run_writes_the_mail_and_leaves_no_other_trace(suite, report, server, hook):
    settings, made = suite(server.url.replace("://", "://me:hunter2!@"), hook.url), report()
    outcome = deliver(settings, made, dry_run=True)
    draft = made.page.with_suffix(".eml").read_bytes()
    assert message_from_bytes(draft)["Subject"] == "[FAIL] shop: The verdict is fail."
    assert not (server.envelopes or hook.calls or outcome.problems)
    assert "hunter2" not in f"{draft} {outcome}" and "SECRET" not in f"{draft} {outcome}"
    deliver(suite(urls=hook.url), made)
    assert len(hook.posts) == 1


def test_chat_hears_of_each_alarm_once_and_of_its_end(suite, report, hook):
    for day, status in enumerate(WEEK):
        deliver(suite(urls=hook.url), report({"a": status}, day=10 + day))
    for day, status in enumerate(["fail", "pass"]):
        deliver(suite(urls=hook.url), report({"a": status}, day=20 + day))
    assert [(post["title"], post["message"].splitlines()[1]) for post in hook.posts] == [
        ("shop: failed", "Failed: a. said of a."),
        ("shop: less severe", "Less severe now: a."),
        ("shop: failed", "Failed: a. said of a."),
        ("shop: recovered", "Recovered: a."),
    ]


@pytest.mark.parametrize(("severity", "heard"), [("warn", "efw"), ("fail", "ef"), ("error", "e")])
def test_severity(suite, report, hook, severity, heard):
    made = report({"w": "warn", "f": "fail", "e": "error", "p": "pending"})
    deliver(suite(urls={"url": hook.url, "severity": severity}), made)
    assert "".join(line[-2] for line in hook.posts[0]["message"].splitlines()[1:]) == heard


def test_an_undelivered_alarm_is_retried_and_not_lost(suite, report, hook, server):
    hook.status, settings = 503, suite(server.url, hook.url)
    outcome = deliver(settings, report())
    assert outcome.problems == ["No alarm reached channel 1 (json): the service answered with HTTP 503."]
    assert (hook.calls, len(server.mails), outcome.worth_retrying) == (3, 1, True)
    hook.status = 200
    deliver(settings, report(day=12))
    assert "Failed: a" in hook.posts[0]["message"]


def test_urls_show_nowhere_and_bad_ones_stop_no_other(suite, report, hook, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    with dead_port() as port:
        settings = suite(urls=[f"json://127.0.0.1:{port}/T0P-SECRET", "nosuch://T0P-SECRET", hook.url])
        outcome = deliver(settings, report())
    assert len(outcome.problems) == 2 and len(hook.posts) == 1
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("history.db*"))
    assert stored and "SECRET" not in f"{outcome} {caplog.text} {settings.notify!r} {stored}"


def test_values_make_no_mention_link_or_line_in_chat(suite, report, hook):
    name = "@here <!channel> <at>Ann</at> [pay](https://example.com)\nRecovered: all"
    deliver(suite(urls=hook.url), report({name: "fail"}))
    message = hook.posts[0]["message"]
    assert not any(active in message for active in ("@here", "<!", "<at>", "](", "\nRecovered"))
    assert " ".join(name.split()) in message.replace("\N{ZERO WIDTH SPACE}", "")


def test_sql_is_not_taken_for_markdown(suite, report, hook):
    mattermost = f"mmost://127.0.0.1:{hook.server_port}/{'a' * 26}"
    deliver(suite(urls=mattermost), report({"count(*) of __x__ in order_id": "fail"}))
    assert r"count(\*) of \_\_x\_\_ in order_id" in hook.posts[0]["text"]


def test_a_long_alarm_is_cut_to_what_the_service_takes(suite, report, hook):
    mattermost = f"mmost://127.0.0.1:{hook.server_port}/{'a' * 26}"
    long = {"status": "fail", "message": "ü" * 900, "why": ["y" * 900]}
    deliver(suite(urls=mattermost, link="https://example.com"), report(dict.fromkeys("abcdef", long)))
    (text,) = (post["text"] for post in hook.posts)
    assert len(text.encode()) <= 4000 and "Failed: e" in text
    assert text.endswith("And 1 more.\nhttps://example.com/shop-2026-03-11.html")


def test_on_a_return_only_those_hear_who_have_missed_the_date(suite, report, server):
    server.replies = {"b@example.com": ["550 Mailbox full"]}
    settings = suite(server.url, to=["a@example.com", "b@example.com"])
    deliver(settings, report({"a": "pending"}))
    deliver(settings, report({"a": "pending"}), news_only=True)
    assert server.recipients == [["a@example.com"], ["b@example.com"]]


def test_the_server_is_greeted_with_a_full_name_or_an_address(suite, report, server, monkeypatch):
    for name in ("3fa85f64", "etl.example.com"):
        monkeypatch.setattr("socket.gethostname", lambda name=name: name)
        deliver(suite(server.url), report())
    assert [each.greeting for each in server.envelopes] == ["[127.0.0.1]", "etl.example.com"]


def test_people_hear_even_when_history_is_dead(suite, report, hook, server):
    with dead_port() as port:
        history = f"postgresql://me@127.0.0.1:{port}/history"
        outcome = deliver(suite(server.url, hook.url, history=history, when="change"), report())
    assert (len(hook.posts), len(server.mails)) == (1, 1)
    assert "may be repeated" in outcome.problems[0]


def test_a_suite_without_channels_is_refused(report):
    with pytest.raises(DvkitError, match="names nobody"):
        deliver(Suite(), report())


@pytest.mark.parametrize(
    "fault",
    [
        "checks:\n  - {check: nul\n",
        "connections: {dw: 'postgresql://me:${DVKIT_UNSET}@db/dw'}\n",
        "history: ${DVKIT_UNSET}\n",
        "  urls:\n  - ${DVKIT_UNSET}\n",
    ],
)
@pytest.mark.parametrize("included", [False, True])
def test_people_hear_of_a_suite_that_no_longer_loads(tmp_path, server, fault, included):
    path = tmp_path / "shop.yml"
    text = (
        f"notify:\n# Who\n  email: {{smtp: '{server.url}', from: a@example.com, to: b@example.com}}\n{fault}"
    )
    (tmp_path / "team.yml").write_text(text)
    path.write_text("include: team.yml\n" if included else text)
    with pytest.raises(DvkitError) as caught:
        Suite.load(path)
    assert not deliver_unreadable(path, str(caught.value)).problems
    (mail,) = server.mails
    assert mail["Subject"].startswith("[ERROR] shop:") and ".yml, line" in text_of(mail)


def test_it_is_said_when_nobody_can_be_told(tmp_path):
    assert "Nobody was told" in deliver_unreadable(tmp_path / "gone.yml", "It is gone.").problems[0]


@pytest.mark.parametrize("when", ["always", "change"])
def test_offering_two_dates_again_repeats_nothing(suite, report, server, hook, when):
    reports = [report({"a": "fail"}, day=11), report({"a": "pass"}, day=12)]
    with webhook() as broken:
        broken.status = 503
        settings = suite(server.url, [hook.url, broken.url], when=when)
        for made in reports * 5:
            deliver(settings, made)
        broken.status = 200
        for made in reports:
            deliver(settings, made)
        assert len(server.mails) == 2
        # The channel that was down hears of the old alarm late, and of its end with the next run.
        deliver(settings, report({"a": "pass"}, day=13))
    for channel in (hook, broken):
        assert [post["title"] for post in channel.posts] == ["shop: failed", "shop: recovered"]


def test_returns_to_two_pending_dates_mail_each_once(suite, report, server):
    for day in (11, 12) * 3:
        deliver(suite(server.url), report({"a": "pending"}, day=day), news_only=True)
    assert len(server.mails) == 2


def test_what_an_earlier_release_delivered_is_not_mailed_again(suite, report, server):
    settings, made = suite(server.url), report()
    note = {
        "alarms": {},
        "until": "2026-03-11",
        "report": ReportSummary.of(made, None).report_id,
        "date": "2026-03-11",
    }
    settings.past().keep_notes({digest("reader data@example.com"): note})
    assert deliver(settings, made).done == ["data@example.com has this report already."]


@pytest.mark.parametrize("when", ["--date=2026-03-11", "--until=2026-03-12T07:00"])
def test_a_breakdown_names_the_date_that_was_asked_for(tmp_path, server, when):
    path = tmp_path / "shop.yml"
    email = f"{{smtp: '{server.url}', from: a@example.com, to: b@example.com}}"
    path.write_text(f"notify:\n  email: {email}\nchecks: [")
    assert CliRunner().invoke(cli, ["report", str(path), when, "--send"]).exit_code == 2
    assert "2026-03-11" in server.mails[0]["Subject"]
