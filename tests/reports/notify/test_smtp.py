import socket

import pytest

from dvkit.notify import deliver
from dvkit.reports.notify import smtp
from tests.support.listeners import certificate_for, dead_port, mail_server

BOTH_KINDS = pytest.mark.parametrize("tls", ["starttls", "tls"])
THREE = ["a@example.com", "b@example.com", "c@example.com"]


@pytest.fixture
def certificate(tmp_path):
    return certificate_for("127.0.0.1", tmp_path / "ca.pem")


def with_login(server, password):
    return server.url.replace("://", f"://me@example.com:{password}@")


def test_a_plain_server_gets_the_mail(suite, report, server):
    outcome = deliver(suite(server.url, to="Data, Inc. <data@bücher.example>"), report())
    assert (outcome.done, outcome.problems) == (["Mailed data@xn--bcher-kva.example."], [])
    assert server.envelopes[0].mail_from == "dvkit@example.com"
    assert server.mails[0]["To"].addresses[0].display_name == "Data, Inc."


@BOTH_KINDS
@pytest.mark.parametrize("password", ["p@ss:w/rd#1?", "Kennwört-密码"])
def test_login_over_tls(suite, report, certificate, tls, password):
    with mail_server(tls, certificate, password) as server:
        assert not deliver(suite(with_login(server, password), ca_file="ca.pem"), report()).problems
    assert server.logins == [("me@example.com", password)]
    assert server.envelopes[0].encrypted


@pytest.mark.parametrize(("starttls", "encrypted"), [("auto", True), ("never", False)])
def test_starttls_is_used_whenever_offered(suite, report, certificate, starttls, encrypted):
    with mail_server("starttls", certificate) as server:
        deliver(suite(server.url, ca_file="ca.pem", starttls=starttls), report())
    assert server.envelopes[0].encrypted == encrypted


@BOTH_KINDS
@pytest.mark.parametrize(("host", "trust"), [("127.0.0.1", {}), ("other.example", {"ca_file": "ca.pem"})])
def test_a_bad_certificate_gets_neither_password_nor_mail(suite, report, tmp_path, tls, host, trust):
    with mail_server(tls, certificate_for(host, tmp_path / "ca.pem"), "hunter2!") as server:
        outcome = deliver(suite(with_login(server, "hunter2!"), **trust), report())
    assert "certificate is not trusted" in outcome.problems[0] and "ca_file" in outcome.problems[0]
    assert not (server.logins or server.envelopes or outcome.worth_retrying)


def test_no_password_goes_over_a_plain_connection(suite, report):
    with mail_server(password="hunter2!") as server:
        outcome = deliver(suite(with_login(server, "hunter2!")), report())
    assert "the password was not sent" in outcome.problems[0]
    assert not (server.logins or server.envelopes)


def test_encryption_can_be_demanded_without_a_login(suite, report, server):
    assert "no STARTTLS" in deliver(suite(server.url, starttls="always"), report()).problems[0]
    assert not server.envelopes


def test_a_wrong_password_is_neither_shown_nor_retried(suite, report, certificate):
    with mail_server("starttls", certificate, "right") as server:
        outcome = deliver(suite(with_login(server, "hunter2!"), ca_file="ca.pem"), report())
    assert "refused the login" in outcome.problems[0] and "hunter2" not in repr(outcome)
    assert len(server.logins) <= 2, "once for each mechanism"


def test_a_missing_ca_file_is_named(suite, report, certificate):
    with mail_server("starttls", certificate) as server:
        assert "gone.pem is missing" in deliver(suite(server.url, ca_file="gone.pem"), report()).problems[0]


def test_tls_to_a_plain_port_names_the_cure(suite, report, server):
    assert "write smtp://" in deliver(suite(server.url.replace("smtp", "smtps")), report()).problems[0]


def test_a_refused_recipient_is_reported_and_the_others_get_theirs_once(suite, report, server):
    server.replies = {"b@example.com": ["550 No such user"], "c@example.com": ["451 Try later"]}
    settings, made = suite(server.url, to=THREE), report()
    assert deliver(settings, made).problems == [
        "No mail reached b@example.com: the server refused the recipient (550 No such user)."
    ]
    assert server.recipients == [["a@example.com"], ["c@example.com"]]
    assert not deliver(settings, made).problems
    assert server.recipients[2:] == [["b@example.com"]]


def test_a_server_that_closes_midway_loses_nobody(suite, report, server):
    server.replies = {"b@example.com": ["421 Shutting down"]}
    assert not deliver(suite(server.url, to=THREE), report()).problems
    assert server.recipients == [THREE]


def test_a_dead_mail_server_does_not_stop_the_chat(suite, report, hook):
    with dead_port() as port:
        outcome = deliver(suite(f"smtp://127.0.0.1:{port}", hook.url), report())
    assert "did not answer (Connection refused)" in outcome.problems[0]
    assert outcome.worth_retrying and len(hook.posts) == 1


def test_a_silent_server_is_given_up(suite, report, monkeypatch):
    monkeypatch.setattr(smtp, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        outcome = deliver(suite(f"smtp://127.0.0.1:{silent.getsockname()[1]}"), report())
    assert "timed out" in outcome.problems[0]


@pytest.mark.parametrize(("ours", "theirs"), [(0.05, 10**7), (7, 50_000)])
def test_a_report_too_large_for_either_side_is_linked(suite, report, ours, theirs):
    with mail_server(data_size_limit=theirs) as server:
        settings = suite(server.url, link="https://example.com/dq/", attach_up_to_mb=ours)
        assert not deliver(settings, report(page="x" * 100_000)).problems
    (mail,) = server.mails
    assert not list(mail.iter_attachments())
    assert "https://example.com/dq/shop-2026-03-11.html" in mail.get_body(["plain"]).get_content()
