import sys

import pytest

from dvkit.notify import deliver
from dvkit.reports.notify import token_command
from dvkit.runs.suite import Suite
from tests.support.listeners import certificate_for, mail_server

# As long as Microsoft's, which is longer than a command of SMTP may be.
TOKEN = "eyJ0.s3cr3t-" + "Ab_9" * 600


def python(code, *arguments):
    return [sys.executable, "-I", "-S", "-c", f"import sys, time; {code}", *arguments]


PRINTS_TOKEN = python(f"print({TOKEN!r})")


@pytest.fixture
def certificate(tmp_path):
    return certificate_for("127.0.0.1", tmp_path / "ca.pem")


@pytest.fixture
def send(suite, report, certificate):
    def through(server, command, **options):
        url = server.url.replace("://", "://me@example.com@")
        settings = suite(url, ca_file="ca.pem", token_command=command)
        outcome = deliver(settings, report(), **options)
        assert "s3cr3t" not in repr(outcome) + repr(settings.notify)
        return outcome

    return through


@pytest.mark.parametrize("tls", ["starttls", "tls"])
def test_a_token_logs_in_and_is_stored_nowhere(send, certificate, tmp_path, tls):
    with mail_server(tls, certificate, token=TOKEN) as server:
        assert send(server, PRINTS_TOKEN).done == ["Mailed data@example.com."]
    assert server.logins == [("user=me@example.com", f"auth=Bearer {TOKEN}")]
    assert server.envelopes[0].encrypted
    assert not any(b"s3cr3t" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_script_beside_the_suite_gets_each_argument_as_it_is(report, certificate, tmp_path, monkeypatch):
    argument = "a b; touch made $(touch made) 'c'"
    monkeypatch.setenv("TENANT", argument)
    script = tmp_path / "token.sh"
    script.write_text("#!/bin/sh\nprintf '%s|' \"$@\" > arguments\necho abc\n")
    script.chmod(0o700)
    with mail_server("starttls", certificate, token="abc") as server:
        (tmp_path / "dvkit.yml").write_text(
            f"notify:\n  email:\n    smtp: smtp://me@127.0.0.1:{server.port}\n    ca_file: ca.pem\n"
            "    token_command: [./token.sh, '${TENANT}', 7]\n    from: a@example.com\n    to: b@example.com"
        )
        assert not deliver(Suite.load(tmp_path), report()).problems
    assert (tmp_path / "arguments").read_text() == f"{argument}|7|"
    assert not (tmp_path / "made").exists()


def test_a_refused_token_is_neither_shown_nor_retried(send, certificate):
    with mail_server("starttls", certificate, token="another") as server:
        outcome = send(server, PRINTS_TOKEN)
    assert "refused the login (535). Check that the token" in outcome.problems[0]
    assert len(server.logins) == 1 and not server.envelopes


def test_no_token_goes_over_a_plain_connection(send):
    with mail_server(token=TOKEN) as server:
        assert "the token was not sent" in send(server, PRINTS_TOKEN).problems[0]
    assert not server.logins


def test_a_token_is_not_tried_as_a_password(send, certificate):
    with mail_server("starttls", certificate, password="hunter2!") as server:
        assert "offers no login with a token" in send(server, PRINTS_TOKEN).problems[0]
    assert not server.logins


@pytest.mark.parametrize(
    ("command", "said", "is_temporary"),
    [
        (["no-such-program", "s3cr3t"], "no-such-program was not found", False),
        (python("pass"), "printed nothing", False),
        (python("print({'access_token': 's3cr3t'})"), "printed more than a token", False),
        (python("print('s3cr3t\\r\\nRSET')"), "printed more than a token", False),
        (python("sys.exit('Please log in')"), "status 1 (Please log in)", True),
        (python(f"sys.exit('Expired: {TOKEN}')"), "(Expired: ***)", True),
        (python("print('s3cr3t'); sys.exit('Expired: s3cr3t')"), "(Expired: ***)", True),
    ],
)
def test_a_command_without_a_token_is_explained(send, server, command, said, is_temporary):
    outcome = send(server, command)
    assert said in outcome.problems[0]
    assert outcome.worth_retrying == is_temporary and not server.envelopes


def test_a_command_that_waits_is_given_up(send, server, monkeypatch):
    monkeypatch.setattr(token_command, "TIMEOUT_SECONDS", 0.05)
    assert "did not end within" in send(server, python("time.sleep(60)", "s3cr3t")).problems[0]


def test_a_dry_run_starts_no_command(send, server, tmp_path):
    outcome = send(server, python("open('started', 'w')"), dry_run=True)
    assert not outcome.problems and not (tmp_path / "started").exists()
