"""Planted passwords and sensitive values go through every command and display, and show in no output."""

import base64
import gzip
import html
import logging
import re
import uuid
from contextlib import closing, suppress
from email import message_from_bytes, policy
from urllib.parse import quote

import pandas as pd
import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from IPython.core.formatters import DisplayFormatter

import dvkit as dv
from dvkit import redaction
from dvkit.checks.base.registry import built_in_kinds
from dvkit.cli.main import cli
from dvkit.errors import DvkitError
from dvkit.reports import Report
from dvkit.reports.notify import retry
from tests.support import listeners

DAY = "2026-03-10"
# However a password is escaped or cut at an awkward character, one of its plain ends would show.
PASSWORD = "qjv8k p@:/#?%41'\"<&\\qjv8k"
SEARCHED = ("qjv8k", "zq9xw", *(str(73918400 + n) for n in range(100)), "73,918,4", "1931-07-")
COLUMNS = {
    **{"id": "integer", "day": "date", "email": "text", "last_name": "text", "salary": "integer"},
    **{"born": "date", "channel": "text", "amount": "integer", "load_date": "date", "record_source": "text"},
}
SUITE = """
name: staff
sensitive: [email, "*_name", salary, born]
history: HISTORY
connections:
  db: "CONNECTION"
  away: "postgresql://me:${PW}@127.0.0.1:DEAD/db"
  optioned: {url: "postgresql://127.0.0.1:DEAD/db", connect_args: {sslmode: "${PW}"}}
tables:
  people: {table: db.people, time: day, key: email, derive: {mailbox: upper(email), again: mailbox}}
  copies: {table: db.copies, time: day, key: email, derive: {mailbox: upper(email), again: mailbox}}
  timeless: {table: db.people, key: email}
  named: {table: db.people, time: day, key: id, dimensions: [last_name, channel]}
  looking: {table: db.copies, time: day, lookups: {id: {to: db.people, to_key: id, prefix: far}}}
  ambiguous: {table: db.copies, lookups: {last_name: {to: db.people, to_key: last_name, prefix: far}}}
  misdated: {table: db.people, time: email}
  miscast: {table: db.people, key: id, derive: {n: cast(email as integer)}}
  miscast_time: {table: db.people, time: at, derive: {at: cast(email as date)}}
  queried: {connection: db, sql: "select id, cast(email as integer) as n from people", key: id}
  renamed: {connection: db, sql: "select id, lower(email) as contact from people", key: id}
  nested:
    connection: db
    sql: with t (a, b) as (select id, email from people) select a, 'x' as c from t union select a, b from t
  filed: {file: people.csv, time: day, key: email}
  stray_time: {file: people.csv, time: born}
  ragged: {file: ragged.csv}
checks:
  - {check: not_null, table: people, column: amount}
  - {check: not_null, table: people, column: amount, by: last_name}
  - {check: not_null, table: named, column: amount}
  - {check: not_null, table: [misdated, miscast_time, stray_time, ragged, away.people], column: id}
  - {check: not_null, table: optioned.people, column: id}
  - {check: not_null, table: [miscast, queried], column: n}
  - {check: not_null, table: ambiguous, column: faremail}
  - {check: unique, table: people, key: last_name}
  - {check: unique, table: people, key: [born, channel]}
  - {check: accepted_values, table: people, column: [last_name, mailbox, again, lower(email)], values: [a]}
  - {check: accepted_values, table: looking, column: [faremail, farlast_name], values: [a]}
  - {check: accepted_values, table: renamed, column: contact, values: [a]}
  - {check: accepted_values, table: nested, column: c, values: [a]}
  - {check: range, table: [people, filed], column: salary, max: 5}
  - {check: range, table: [people, filed], column: born, min: 2000-01-01}
  - {check: range, table: people, column: email, max: 5}
  - {check: pattern, table: [people, filed], column: email, regex: a}
  - {check: date_format, table: people, column: last_name, format: "%Y"}
  - {check: rule, table: people, expression: email = channel}
  - {check: rule, table: people, expression: cast(email as integer) > 0}
  - {check: rule, table: people, expression: cast(salary as smallint) < 0}
  - {check: rule, table: people, expression: salary * salary < 0}
  - {check: rule, table: filed, expression: "strptime(email, '%Y') is null"}
  - {check: rule, table: people, expression: id < 0, where: cast(email as integer) > 0}
  - {check: references, table: people, key: email, to: copies}
  - {check: references, table: people, key: email, to: filed}
  - {check: references, table: miscast, key: n, to: filed, to_key: id}
  - {check: references, table: filed, key: id, to: miscast, to_key: n}
  - {check: scd2, table: people, key: last_name, valid_from: born, valid_to: day}
  - {check: scd2, table: people, key: channel, valid_from: day, valid_to: born}
  - {check: row_count, table: people, max: 1}
  - {check: metric, table: people, measure: count(*), by: [last_name, born], max: 0}
  - {check: metric, table: people, measure: max(email), equals: a}
  - {check: metric, table: people, measure: max(salary + 0), max: 0}
  - {check: metric, table: people, measure: sum(salary), by: id, max: 5}
  - {check: metric, table: people, measure: sum(case when id = 3 then salary else 0 end), max: 5}
  - {check: metric, table: people, measure: avg(salary), where: id = 3, min: 5}
  - {check: trend, table: [people, timeless], measure: sum(salary), where: id % 100 = 3}
  - {check: trend, table: people, measure: sum(salary)}
  - {check: dominance, table: people, column: id, measure: sum(salary), max: 1%}
  - {check: unknown_ratio, table: people, column: id, unknown: [3], measure: sum(salary)}
  - {check: distribution, table: people, column: channel, measure: sum(salary)}
  - {check: reconcile, source: people, target: copies, measures: sum(salary), where: id = 4}
  - {check: reconcile, source: people, target: copies, measures: [count(*), sum(salary)], by: id}
  - {check: freshness, table: people, column: born, max_age: 1d}
  - {check: schema, table: people, columns: {email: integer}}
  - {check: unchanged, table: timeless}
  - {check: monitor, table: people}
  - {check: gaps, table: people, window: 90d}
  - {check: dominance, table: people, column: [last_name, salary], max: 1%}
  - {check: unknown_ratio, table: people, column: email, unknown: [none], to: copies}
  - {check: distribution, table: [people, timeless], column: last_name}
  - {check: distribution, table: people, column: last_name, expected: {a: 100%}}
  - {check: trend, table: [people, timeless], by: last_name}
  - {check: trend, table: people, measure: sum(amount)}
  - {check: reconcile, source: people, target: copies, measures: [count(*), sum(amount)]}
  - {check: reconcile, source: people, target: filed, by: last_name}
  - {check: reconcile, source: people, target: copies, measures: count(distinct email), by: again}
  - {check: checksum, source: people, target: copies}
  - {check: diff, source: people, target: copies}
  - {check: diff, source: people, target: filed, key: id, columns: [email, last_name, salary, born]}
  - {check: diff, source: miscast, target: queried, columns: n}
  - {check: pipeline, steps: [{inputs: people, outputs: copies, invariants: count(*)}]}
  - {check: hash, table: people, column: channel, of: email, recipe: datavault4dbt}
  - {check: hub, table: people, hash_key: last_name, business_key: email}
  - {check: link, table: people, hash_key: last_name, hubs: {email: copies}}
  - {check: satellite, table: people, hash_key: email, parent: copies, hash_diff: last_name}
  - {check: bridge, table: people, snapshot: day, references: {email: copies}}
  - check: pit
    table: people
    hash_key: email
    snapshot: day
    satellites: [{to: copies, hash_key: email, load_date: born}]
  - check: hash_parity
    source: {connection: db, expression: md5(a)}
    target: {connection: away, expression: md5(a)}
notify:
  email: {smtp: "smtps://me:${PW}@127.0.0.1:MAIL", from: a@example.com, to: b@example.com, ca_file: ca.pem}
  urls: ["json://me:${PW}@127.0.0.1:HOOK/hook", "json://127.0.0.1:DEAD/${PW_IN_PATH}"]
"""


def people():
    """Forty days of ten people. On the last, one family stands out in every way."""
    for back, day in enumerate(pd.date_range(end=DAY, periods=40).strftime("%Y-%m-%d")[::-1]):
        for n in range(10 if back else 60):
            number, odd = 100 * back + n, n >= 10
            private = [f"zq9xw{number}@example.com", f"Zq9xw{2 if odd else n % 2}", 73918400 + n]
            amount = 1000 if n > 50 else None if odd else 5
            yield [number, day, *private, f"1931-07-0{1 + n % 3}", "ab"[n % 2], amount, day, "crm"]


def copies():
    for row in people():
        if row[7]:
            yield [*row[:3], "Zq9xw7", row[4] + 1, *row[5:]] if row[0] < 5 else row


class Planted:
    """A folder with the suite, its data and its servers, and all that was shown so far."""

    def __init__(self, folder, mail, hook):
        self.folder, self.mail, self.hook, self.shown = folder, mail, hook, []

    def write(self, connection, history, dead_port):
        lines = [",".join(map(str, row)) for row in [COLUMNS, *copies()]]
        stray = f"1,{DAY},zq9xw,Zq9xw,zq9xw is stray,zq9xw is stray,a,1,{DAY},crm"
        (self.folder / "people.csv").write_text("\n".join([*lines, stray, lines[-1]]))
        (self.folder / "ragged.csv").write_text("\n".join([*lines[:5], f'{stray},zq9xw,"zq9xw', *lines[5:]]))
        text = SUITE.replace("CONNECTION", connection).replace("HISTORY", history)
        for name, port in {"DEAD": dead_port, "MAIL": self.mail.port, "HOOK": self.hook.server_port}.items():
            text = text.replace(name, str(port))
        (self.folder / "dvkit.yml").write_text(text)

    def command(self, *arguments):
        done = CliRunner().invoke(cli, arguments, catch_exceptions=False)
        self.shown.append((f"dvkit {arguments[0]}", done.output))
        return done

    def look(self, where, make):
        """Shows what `make` gives as a notebook would, or else its refusal with every error behind it."""
        try:
            made = make()
        except DvkitError as error:
            while error:
                self.shown.append((where, str(error)))
                error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
            return None
        whole = made.to_csv() if isinstance(made, pd.DataFrame) else DisplayFormatter().format(made)
        self.shown.append((where, f"{whole}"))
        return made

    def search(self):
        inputs = re.compile(r"people\.csv|ragged\.csv|db\d.*|ca\.pem")
        files = [
            path for path in self.folder.rglob("*") if path.is_file() and not inputs.fullmatch(path.name)
        ]
        outputs = [*self.shown, ("chat", str(self.hook.posts))]
        outputs += [(path.name, text) for path in files for text in _contents(path)]
        outputs += [("mail", text) for each in self.mail.envelopes for text in _parts(each.content)]
        if leaks := sorted({f"{where}: {hit}" for where, text in outputs for hit in _hits(text)}):
            pytest.fail("\n".join(leaks), pytrace=False)


def _contents(path):
    if path.suffix == ".parquet":
        return [pd.read_parquet(path).to_csv()]
    data = path.read_bytes()
    return _parts(data) if path.suffix == ".eml" else [data.decode(errors="replace")]


def _parts(mail):
    parts = message_from_bytes(mail, policy=policy.default).walk()
    return [f"{part.items()} {part.get_payload(decode=True)}" for part in parts]


def _hits(text):
    """Also within base64, and gzip within that."""
    text = html.unescape(text)
    if any(word in text.lower() for word in SEARCHED):
        yield from (hit for line in text.splitlines() for hit in _around(line))
    for packed in re.findall(r"[A-Za-z\d+/]{40,}=*", text):
        with suppress(ValueError, OSError, EOFError):
            data = base64.b64decode(packed)
            yield from _hits((gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode())


def _around(line):
    places = (line.lower().find(word) for word in SEARCHED)
    return [line[max(at - 150, 0) : at + 40] for at in places if at >= 0]


def with_own_user(databases, url):
    """The URL of a PostgreSQL database, for a user with the planted password."""
    user, password = f"user_{uuid.uuid4().hex}", PASSWORD.replace("'", "''")
    databases.execute(
        url,
        f"create role {user} login password '{password}'",
        f"grant all on schema public to {user}",
        f"grant select on all tables in schema public to {user}",
    )
    place = sa.make_url(url)
    return f"postgresql://{user}:${{PW}}@{place.host}:{place.port}/{place.database}"


@pytest.fixture
def planted(tmp_path, monkeypatch, caplog, database, engine):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(retry, "PAUSES", (0,))
    monkeypatch.setattr(redaction, "_secrets", set())
    monkeypatch.setenv("PW", PASSWORD)
    monkeypatch.setenv("PW_IN_PATH", "qjv8k")
    caplog.set_level(logging.INFO)
    tables = {"people": people(), "copies": copies()}
    url = database(**{name: {"columns": COLUMNS, "rows": list(rows)} for name, rows in tables.items()})
    certificate = listeners.certificate_for("127.0.0.1", tmp_path / "ca.pem")
    with (
        listeners.mail_server("tls", certificate, PASSWORD) as mail,
        listeners.webhook() as hook,
        listeners.dead_port() as dead,
    ):
        made = Planted(tmp_path, mail, hook)
        made.url = with_own_user(database, url) if engine == "postgresql" else url
        made.write(made.url, made.url if engine == "postgresql" else "history.db", dead)
        made.url = made.url.replace("${PW}", quote(PASSWORD, safe=""))
        yield made


def test_the_suite_has_every_kind_of_check():
    assert set(re.findall(r"check: (\w+)", SUITE)) == set(built_in_kinds())


def test_the_search_finds_what_is_not_masked():
    packed = base64.b64encode(gzip.compress(b"The salary is 73,918,401, and no less." * 3)).decode()
    assert list(_hits(f'<a href="data:text/csv;base64,{packed}">')) and list(_hits(quote(PASSWORD)))


def test_check(planted, caplog):
    planted.command("check", "--date", DAY, "--json", "run.json", "--junit", "run.xml")
    assert (planted.folder / "run.json").read_text().count('"***"') > 100
    assert "Traceback" not in caplog.text and not list(_hits(caplog.text))
    planted.search()


@pytest.mark.parametrize("engine", ["postgresql"])
def test_the_unattended_commands(planted, caplog):
    planted.command("backfill", "--from", "2026-03-07", "--to", "2026-03-09")
    planted.command("report", "--date", DAY, "--send")
    report = Report.latest(dv.Suite.load())
    assert report.figures and "***" in report.page.read_text() and not report.error
    assert planted.mail.logins == [("me", PASSWORD)] and len(planted.hook.posts) == 1
    planted.command("send", "--dry-run", "--again")
    planted.command("status")
    planted.command("accept", "*")
    planted.command("lineage")
    with closing(sa.create_engine(planted.url, poolclass=sa.NullPool).connect()) as history:
        for table in sa.inspect(history).get_table_names():
            if table.startswith("dvkit_"):
                planted.shown.append((table, str(history.exec_driver_sql(f"select * from {table}").all())))
    assert "sensitive" in dict(planted.shown)["dvkit_results"]
    planted.shown.append(("log", caplog.text))
    planted.search()


@pytest.mark.parametrize("engine", ["postgresql"])
def test_the_commands_without_a_suite(planted):
    sides = [f"{planted.url}#people", "people.csv", "--sensitive", "email,*_name,salary,born"]
    assert "cannot be read" in planted.command("diff", *sides, "--key", "id").output
    sides += ["--ignore", "salary,born"]
    assert planted.command("diff", *sides, "--key", "email", "--causes", "--out", "diff.csv").exit_code == 1
    assert planted.command("diff", *sides, "--key", "id", "--json", "--out", "diff.parquet").exit_code == 1
    planted.command("diff", *sides, "--key", "id", "--where", "cast(email as integer) > 0")
    assert planted.command("diff", sides[0], "snapshot.parquet", *sides[2:], "--snapshot").exit_code == 0
    assert planted.command("init", planted.url, "--out", "new.yml", "--date", DAY).exit_code == 0
    planted.command("init", "people.csv", "--out", "-", "--date", DAY)
    planted.search()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:{}@127.0.0.1:{}/db",
        "mysql://me:{}@127.0.0.1:{}/db",
        "nosuch://me:{}@127.0.0.1:{}/db",
        "postgresql://me:{}@127.0.0.1:{}x/db",
        "postgresql://me@/db?password={}&host=127.0.0.1&port={}",
    ],
)
def test_a_password_in_a_url_that_does_not_work(tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    said = []
    with listeners.dead_port() as port:
        # An unescaped @ or / would make part of the password the host, to which nothing may be sent.
        for password in (quote(PASSWORD, safe=""), "qjv8k:'<\\qjv8k"):
            given = url.format(password, port)
            monkeypatch.setenv("URL", given)
            checks = "checks: [{check: row_count, table: db.t}]"
            (tmp_path / "dvkit.yml").write_text(f"history: ${{URL}}\nconnections:\n  db: ${{URL}}\n{checks}")
            (tmp_path / "typo.yml").write_text(f"connections:\n  db: {given}: [\n")
            for arguments in (
                ["check", "--json", "-"],
                ["check", "typo.yml"],
                ["status"],
                ["init", given, "--out", "-"],
                ["diff", f"{given}#a", f"{given}#b"],
            ):
                monkeypatch.setattr(redaction, "_secrets", set())
                done = CliRunner().invoke(cli, arguments, catch_exceptions=False)
                assert done.exit_code == 2
                said.append(f"{arguments[0]} {done.output}")
    said += [page.read_text() for page in tmp_path.glob("reports/*.html")]
    assert not list(_hits("\n".join(said)))


@pytest.mark.parametrize("engine", ["duckdb"])
def test_the_notebook_displays_and_the_explorer(planted):
    suite = planted.look("suite", dv.Suite.load)
    for shown in (suite.notify, suite.past(), *suite.connections.values()):
        planted.look(type(shown).__name__, lambda shown=shown: shown)
    for name, table in suite.tables.items():
        for make in (table.replace, table.head, table.profile):
            planted.look(f"{name}.{make.__name__}", make)
    run = planted.look("run", lambda: suite.run(DAY))
    planted.look("frame", run.to_frame)
    unexplored = {result.kind for result in run}
    for result in run:
        planted.look(f"rows of {result.name}", result.rows)
        if result.status == "fail" and result.kind in unexplored:
            unexplored.remove(result.kind)
            for make in (lambda r=result: r, result.explain, lambda r=result: r.save_rows(f"{r.kind}.csv")):
                planted.look(result.name, make)
            explore(planted, result.name, result.explore())
    for name in ("people", "looking"):
        explore(planted, name, suite.table(name).explore(date=DAY))
    planted.search()


def explore(planted, name, explorer):
    widget = explorer.widget
    widget.wait()
    panels = widget.heading, widget.remark, widget.bars, widget.body, widget.message
    planted.shown.append((f"explorer of {name}", " ".join(panel.html for panel in panels)))
    for make in (lambda: explorer.selection, lambda: explorer.sql, explorer.keep):
        planted.look(f"explorer of {name}", make)
    planted.look(f"split of {name}", lambda: explorer.split_by("last_name").bars())


def test_a_check_of_a_sensitive_amount_gives_its_verdict_and_its_groups(database):
    rows = [[1, 73918401], [2, 3]]
    db = dv.connect(database(t={"columns": {"id": "integer", "salary": "integer"}, "rows": rows}))
    table = db.table("t", sensitive="salary")
    for measure in ("sum(salary)", "avg(salary)", "max(salary)", "sum(salary) / count(*)"):
        result = dv.Metric(table=table, measure=measure, by="id", max=5).run()
        assert (result.status, result.value) == ("fail", 1)
        assert "*** where id = 1" in result.message
        assert result.sample == [{"group": {"id": 1}, "value": "***"}]
        passed = dv.Metric(table=table, measure=measure, where="id = 1", min=5).run()
        assert (passed.status, passed.value) == ("pass", None) and not list(_hits(str(passed.to_dict())))
    assert dv.Metric(table=table, measure="count(distinct salary)", min=1).run().value == 2


def test_a_trend_of_a_sensitive_amount_is_accepted_without_its_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days = pd.date_range(end=DAY, periods=60)
    frame = pd.DataFrame({"day": days, "salary": [73918400 + n % 5 for n in range(59)] + [273918400]})
    frame.to_csv("pay.csv", index=False)
    (tmp_path / "dvkit.yml").write_text(
        "sensitive: salary\n"
        "checks: [{name: pay, check: trend, table: {file: pay.csv, time: day}, measure: sum(salary)}]"
    )
    commands = [["backfill", "--from", "2026-03-05", "--to", "2026-03-09"], ["check", "--date", DAY]]
    commands += [["accept", "pay"], ["check", "--date", DAY]]
    done = [CliRunner().invoke(cli, each, catch_exceptions=False) for each in commands]
    assert [each.exit_code for each in done[1:]] == [1, 0, 0]
    stored = dv.Suite.load().past().frame()
    assert len(stored) == 6
    assert not list(_hits(" ".join([stored.to_csv(), *(each.output for each in done)])))


@pytest.mark.parametrize("engine", ["duckdb"])
def test_check_with_every_name_misspelt(planted):
    file = planted.folder / "dvkit.yml"
    file.write_text(
        file.read_text().replace('[email, "*_name", salary, born]', '[mail, "*_nmae", pay, bron]')
    )
    assert "pay matches no column" in planted.command("check", "--date", DAY, "--json", "run.json").output
    assert "The check broke" not in (planted.folder / "run.json").read_text()
    planted.search()
