import pytest
import sqlalchemy as sa

import dvkit as dv
from dvkit.errors import DvkitError
from dvkit.tables.identity import database_identity

SERVERS = pytest.mark.parametrize("engine", ["postgresql", "mariadb"])
TABLE = {"columns": {"id": "int"}, "rows": [[1], [None]]}


def without_password(url):
    return sa.make_url(url)._replace(password=None).render_as_string()


@SERVERS
def test_the_driver_gets_the_options_with_their_variables(database, tmp_path, monkeypatch):
    url = database(t=TABLE)
    monkeypatch.setenv("LOGIN", sa.make_url(url).password)
    (tmp_path / "dvkit.yml").write_text(
        f"connections:\n  dw:\n    url: {without_password(url)}\n"
        "    connect_args: {password: '${LOGIN}', connect_timeout: 7.5}\n"
        "checks: [{check: not_null, table: dw.t, column: id}]"
    )
    (result,) = dv.Suite.load(tmp_path).run()
    assert (result.status, result.value) == ("fail", 1)


@SERVERS
def test_no_value_is_shown_in_an_error(database, engine):
    option = {"postgresql": "dbname", "mariadb": "database"}[engine]
    db = dv.connect(database(t=TABLE), connect_args={option: "h1dden"})
    result = dv.NotNull(table=db["t"], column="id").run()
    assert result.status == "error" and "***" in result.message
    assert "h1dden" not in result.message + repr(db) + repr(vars(db.engine))


@SERVERS
def test_an_option_that_the_driver_lacks_is_named(database):
    db = dv.connect(database(t=TABLE), connect_args={"pasword": "h1dden"})
    with pytest.raises(DvkitError, match="pasword") as caught:
        db.tables()
    assert "h1dden" not in str(caught.value)


def test_an_ordinary_value_is_not_masked_in_results(databases):
    url = databases.on("postgresql", sales=TABLE)
    db = dv.connect(url, connect_args={"application_name": "sales"})
    assert "sales" in dv.NotNull(table=db["sales"], column="id").run().message


def test_stored_figures_follow_the_options_but_not_the_password():
    def identity(**options):
        return database_identity(dv.connect("postgresql://127.0.0.1/db", connect_args=options).engine)

    assert identity(user="ann", password="first-one") == identity(user="ann", password="second-one")
    assert len({identity(), identity(user="ann"), identity(user="bob")}) == 3
    assert "ann" not in identity(user="ann")
    assert identity(context=object()) is None


@pytest.mark.parametrize("target", ["a.duckdb", "a.sqlite", sa.create_engine("sqlite://")], ids=str)
def test_options_that_would_be_ignored_are_refused(target):
    with pytest.raises(DvkitError, match="connect_args goes with the URL"):
        dv.connect(target, connect_args={"timeout": 1})
    with pytest.raises(DvkitError, match="does not bill by bytes"):
        dv.connect(target, max_bytes_billed="1GB")
