import pytest

from dvkit.errors import DvkitError
from dvkit.runs.suite import Suite
from dvkit.runs.suite_file.notify import SmtpServer

EMAIL = "notify:\n  email:\n    from: a@example.com\n"
SOUND = f"{EMAIL}    smtp: smtp://me:hunter2!@mail:587\n"


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (f"{EMAIL}    smtp: http://me:hunter2!@mail\n    to: b@example.com", 4, "write it as smtp://"),
        (f"{SOUND}    to: b@example.com, c@example.com", 5, "not one mail address"),
        (f'{SOUND}    to: "b@example.com\\nBcc: c@example.com"', 5, "not one mail address"),
        (f"{SOUND}    to: b@example.com\n    wen: always", 6, "Did you mean when?"),
        (f"{SOUND}    to: b@example.com\n    starttls: never", 2, "never sent over a plain connection"),
        (f"{SOUND}    to: b@example.com\n    token_command: [a]", 2, "without a password"),
        (f"{SOUND}    to: b@example.com\n    token_command: get hunter2!", 6, "as a list"),
        (f"{EMAIL}    smtp: smtp://mail\n    to: b@example.com\n    token_command: a", 2, "user@host"),
        (f"{EMAIL}    smtp: smtp://hunter2!@mail\n    to: b@example.com", 2, "no password"),
        ("notify:\n  urls:\n    - json://a\n    - hunter2!", 4, "give an Apprise URL"),
        ("name: a\nschedule: 0 25 * * *", 2, "bad hour"),
        ("schedule: 0 0 7 * * *", 1, "five fields"),
        ("schedule: 0 7 31 2 *", 1, "bad day"),
        ("schedule:\n  cron: '@daily'\n  timeout: 0s", 3, "greater than"),
    ],
)
def test_a_fault_gets_its_line_and_shows_no_secret(tmp_path, text, line, said):
    (tmp_path / "dvkit.yml").write_text(text)
    with pytest.raises(DvkitError) as caught:
        Suite.load(tmp_path)
    message = str(caught.value)
    assert f"line {line}:" in message and said in message and "hunter2" not in message


@pytest.mark.parametrize(
    ("url", "port"),
    [("smtp://mail", 25), ("smtp://a:b@mail", 587), ("smtps://mail/", 465), ("smtp://[::1]:8", 8)],
)
def test_the_usual_port_is_the_default(url, port):
    assert SmtpServer.at(url).port == port


@pytest.mark.parametrize("where", ["owner: finanse", "on_fail: {check: row_count, table: t, owner: finanse}"])
def test_a_mistyped_owner_is_an_error_when_the_suite_is_read(tmp_path, where):
    checks = f"tables: {{t: {{file: t.csv}}}}\nchecks: [{{check: row_count, table: t, {where}}}]"
    (tmp_path / "dvkit.yml").write_text(f"{SOUND}    to: a@b.de\n    owners: {{finance: c@d.de}}\n{checks}")
    with pytest.raises(DvkitError, match=r"line 8: .* Did you mean finance"):
        Suite.load(tmp_path)


def test_a_password_from_the_environment_may_hold_any_character(tmp_path, monkeypatch):
    monkeypatch.setenv("MAIL_PASSWORD", "a%41 @:/#\nü")
    (tmp_path / "dvkit.yml").write_text(f"{EMAIL}    smtp: smtp://me:${{MAIL_PASSWORD}}@mail\n    to: b@c.de")
    assert Suite.load(tmp_path).notify.email.server.password.get_secret_value() == "a%41 @:/#\nü"
