"""A sensitive value stays hidden under another name, and on another table that is matched with it."""

import pandas as pd
import pytest

import dvkit as dv

PEOPLE = {"columns": {"id": "int", "email": "text"}, "rows": [[1, "secret one"], [2, "secret two"]]}
HIDING = [
    ("postgresql", "select id, to_jsonb(p) as v from people p"),
    ("postgresql", "select id, to_jsonb(p.*) as v from people p"),
    ("postgresql", "select id, p::text as v from people p"),
    ("postgresql", "select id, p as v from people p"),
    ("postgresql", "select id, x.v from people, unnest(string_to_array(email, ' ')) as x(v)"),
    ("postgresql", "select id, v from people, regexp_split_to_table(email, ' ') v"),
    ("postgresql", "select id, to_json(p) as p from people p"),
    ("postgresql", "select p from people p"),
    ("postgresql", "with c as (select * from people) select to_json(c) as v from c"),
    ("postgresql", "select b from people as t(a, b)"),
    ("duckdb", "select columns('ema.*') as x from people"),
    ("duckdb", "select to_json(t) as v from people t union all select to_json(t) from (select 1) t"),
    ("postgresql", "with people as (select email as x from people) select to_json(people) as v from people"),
    ("postgresql", "select to_json(c) as v from people c where id in (select 1 as c)"),
    ("postgresql", "select to_json(p) v from (select * from people) p where id in (select 1 as p)"),
    ("duckdb", "with a as (select id, 'x' as v from people), b as (from people) from a union all from b"),
    (
        "duckdb",
        "select * from (select 1 as n, 'x' as v) join (select 1 as n) using (n) union all from people",
    ),
    ("duckdb", "select * exclude (email) replace (email as id) from people"),
    ("duckdb", "select * rename (email as v) from people"),
    ("duckdb", "select lower(email) as a, a as b from people"),
    ("duckdb", "select s.x as v from (select {x: email} as s from people)"),
    ("duckdb", "select s.* from (select {x: email} as s from people)"),
    ("duckdb", "select 1 as id union all by name select email as v from people"),
    ("postgresql", "select (select max(email) from people q where q.id = p.id) as v from people p"),
    ("postgresql", "select x.v from people p, lateral (select p.email as v) x"),
    ("postgresql", "select x.v from people p, lateral (values (p.email)) x(v)"),
    ("postgresql", "select first_value(email) over (order by id) as v from people"),
    (
        "postgresql",
        "with recursive r(n, a, b, c) as (select 1, email, '', '' from people "
        "union all select n + 1, c, a, b from r where n < 3) select c from r",
    ),
    ("sqlite", "select j.value as v from people, json_each(json_array(email)) j"),
    ("sqlite", "with a as (select v from b), b as (select email as v from people) select v from a"),
    ("postgresql", "select mode() within group (order by email) as v from people"),
    ("postgresql", "select (with c as (select p.email as x) select x from c) as v from people p"),
    ("duckdb", "select m as v from (select columns('m') from (select email as m from people))"),
    ("duckdb", "select m as v from (select * like 'm%' from (select email as m from people))"),
    ("duckdb", "select * exclude (a.m) from (select 1 as m) a, (select email as m from people) b"),
    ("duckdb", "select " + " || '|' || ".join(["id"] * 300) + " || email as v from people"),
    ("postgresql", "select lower as v from (select lower(email) from people) x"),
    ("duckdb", "select email.lower() as v from people"),
    ("duckdb", "select #2 as v from people"),
    ("duckdb", "select (* ~~ 'm%') from (select id, email as m from people)"),
    ("duckdb", "unpivot people on email into name k value v"),
    ("duckdb", "select * from people unpivot (v for k in (email))"),
    ("duckdb", "with c as (select 'sec' || 'ret' as email) select email as v from c"),
    ("duckdb", "select to_json(t) as v from query_table('people') t"),
    ("duckdb", "select * from query('select email as v from people')"),
    ("duckdb", "select concat(*columns(*)) as v from people"),
    ("duckdb", "select struct_pack(*columns(*))::text as v from people"),
    ("duckdb", "select min as v from (summarize people)"),
    ("duckdb", "select list_transform([1], lambda x: email)::text as v from people"),
    ("duckdb", "select list_transform([email], lambda id: id)::text as v from people"),
    ("duckdb", "select [x for x in [email]]::text as v from people"),
    ("duckdb", "select main.people.email as v from main.people"),
    ("duckdb", "select people['email'] as v from people"),
    ("duckdb", "select id from (select id from people) a(x), (select email as id from people) b"),
    ("duckdb", "select id_1 as v from (select id, email as id from people)"),
    ("duckdb", "select b from (select * from people union all select * from people) t(a, b)"),
    ("duckdb", "with c(email, id) as (from people) select id from c"),
    ("duckdb", "with c(a, b) as (from people) select a from c as d(b, a)"),
    ("duckdb", "select email as id, to_json(p) as v from people p, range(2)"),
    ("postgresql", "select p::text as v from people p, generate_series(1, 2)"),
    ("postgresql", "select p::text as v from people p, json_each(to_json(p))"),
    ("postgresql", "select p::text as v from people p, regexp_split_to_table(id::text, ' ')"),
    ("postgresql", "select lower as v from (select lower(email) from people) x, generate_series(1, 2)"),
    ("postgresql", "select (select p::text from generate_series(1, 1)) as v from people p"),
    ("postgresql", "select p.to_json::text as v from people p"),
    ("postgresql", "select (p).email as v from people p"),
    ("postgresql", "select (p).* from people p(id, v)"),
    ("postgresql", "select b from (table people) t(a, b)"),
    ("postgresql", "select array(select email from people)::text as v"),
    ("postgresql", "select b from (people p cross join (select 1 as n) x) t(a, b)"),
    ("postgresql", "select v from (select 'x' as v) a full join (select email as v from people) b using (v)"),
    ("postgresql", "select a from (select * from people join people q using (email)) t(a, b, c)"),
    (
        "postgresql",
        "select * from (select id, email v from people) a join (select email v from people) b using (v)",
    ),
    ("postgresql", "select v from (values ((select max(email) from people))) t(v)"),
    ("sqlite", 'select id, "EMAIL" as v from People'),
    ("sqlite", "select id, [email] as v from people"),
    ("mariadb", "select id, concat(`p`.`EMAIL`) as v from people p"),
]
HARMLESS = [
    "with v as (select sum(id) as v from people) select v from v",
    "select abs(v) as v from v",
    "select length(v::text) as v from (select 1 as n) x, v",
    "select a.id as v from (people a join people b on a.email = b.email)",
    "select p.*, 1 as v from people p",
    "select generate_series as v from people, generate_series(1, 2)",
    "select row_number() over (partition by email order by email) as v from people",
    "select max(id) filter (where email <> '') as v from people",
    "with c as (select id, lower(email) as v from people) select v.v from c, v",
    "select p.id as v, x.part from people p, unnest(string_to_array(email, ' ')) as x(part)",
    "select id as v, part from people, unnest(string_to_array(email, ' ')) as part",
    "with c as (select id as v, email from people) select * from c union all select * from c",
    "select n as v from people, generate_series(1, 2) g(n) where email is not null",
    "select x.v, x.email from people p, lateral (select p.id as v, p.email) x",
    "select count(distinct email) as v from people",
    "select (email is not null)::int + 1 as v from people",
    "select * from people join (select 1 as id, 1 as v) x using (id)",
    "select public.people.id as v from public.people",
    "select (select max(q.id) from people q where q.email = p.email) as v from people p",
]


def everything(result):
    return f"{result.to_dict()} {result.rows().to_csv()}"


@pytest.mark.parametrize(("engine", "query"), HIDING)
def test_a_query_cannot_uncover_it(databases, engine, query):
    table = dv.connect(databases.on(engine, people=PEOPLE)).query(query)
    result = dv.Rule(table=table, expression="1 = 0").run(sensitive="email")
    assert result.status == "fail" and "secret" not in everything(result)


VIEWS = [
    "create view plain as select id, email as contact from people",
    "create view upon as select id, lower(contact) as reach from plain",
    # The name of a view that is built on this one also stands for a WITH query in it.
    "create view staged as with mart as (select id, email as a from people) select id, a as b from mart",
    "create view mart as select id, b as c from staged",
]


def test_a_view_cannot_uncover_it(database, engine):
    url = database(people=PEOPLE)
    listed = ["create view listed (id, address) as select * from people"]
    if engine in ("trino", "clickhouse"):
        listed = []
    database.execute(url, *(views := VIEWS + listed))
    db = dv.connect(url)
    tables = [db[sql.split()[2]] for sql in views] + [db.query("select id, reach as r from upon")]
    for result in dv.Suite(checks=[dv.Rule(table=tables, expression="id = 0")], sensitive="email").run():
        assert list(result.rows().itertuples(index=False)) == [(1, "***"), (2, "***")], result


def test_nor_can_a_materialized_view_or_one_in_another_schema(databases):
    ways = [("postgresql", "materialized view", "public", "s.inside"), ("duckdb", "view", "main", "inside")]
    for engine, kind, default, source in ways:
        url = databases.on(engine, people=PEOPLE)
        databases.execute(
            url,
            "create schema s",
            f"create {kind} s.inside as select id, email as a from {default}.people",
            f"create view s.outside as select id, a as b from {source}",
            "create view s.people as select id from s.outside",
        )
        result = dv.Rule(table=dv.connect(url)["s.outside"], expression="id = 0").run(sensitive="email")
        assert set(result.rows().b) == {"***"}


@pytest.mark.parametrize("query", HARMLESS)
def test_other_columns_stay_visible(databases, query):
    table = dv.connect(
        databases.on("postgresql", people=PEOPLE, v={"columns": {"v": "int"}, "rows": [[1]]})
    ).query(query)
    assert dv.Metric(table=table, measure="max(v)", min=1).run(sensitive="email").status == "pass"


def test_it_is_hidden_on_the_table_that_it_is_matched_with(databases):
    db = dv.connect(databases.on("duckdb", people=PEOPLE, copy=PEOPLE))
    guarded = db.table("people", sensitive="email", where="id = 1", key="id")
    plain = db.table("copy", key="id")
    looking = plain.replace(lookups={"email": {"to": guarded, "to_key": "email", "prefix": "far_"}})
    for check in (
        dv.Reconcile(source=plain, target=guarded, by="email"),
        dv.References(table=plain, key="email", to=guarded, to_key="email"),
        dv.UnknownRatio(table=plain, column="email", to=guarded, to_key="email"),
        dv.NotNull(table=looking, column="far_id"),
    ):
        result = check.run()
        assert result.status == "fail" and "secret" not in everything(result), result


def test_the_proof_of_uniqueness_shows_no_sensitive_key():
    table = dv.table(pd.DataFrame({"ssn": [123456789, 123456790]}), sensitive="ssn")
    assert "12345" not in str(dv.Unique(table=table, key="ssn").run().to_dict())


def test_a_name_that_ends_in_a_space_is_masked_as_it_is_spelt(databases):
    url = databases.on("duckdb", people={"columns": {"id": "int", "email ": "text"}, "rows": PEOPLE["rows"]})
    result = dv.Rule(table=dv.connect(url)["people"], expression="id = 0").run(sensitive="email ")
    assert result.status == "fail" and "secret" not in everything(result)


WHOLE_ROWS = [
    ("postgresql", "row_to_json(people)::text"),
    ("postgresql", "people::text"),
    ("postgresql", "to_jsonb(people.*) ->> 'email'"),
    ("postgresql", "(select max(p::text) from people p)"),
    ("duckdb", "to_json(people)::text"),
    ("duckdb", "#2"),
    ("duckdb", "concat(*columns(*))"),
    ("duckdb", "(select max(t::text) from query_table('people') t)"),
    ("sqlite", "(select max(contact) from plain)"),
    ("mariadb", "(select max(contact) from plain)"),
]


@pytest.mark.parametrize(("engine", "sql"), WHOLE_ROWS)
def test_an_expression_cannot_uncover_it(databases, engine, sql):
    url = databases.on(engine, people=PEOPLE)
    databases.execute(url, VIEWS[0])
    people = dv.connect(url).table("people", sensitive="email")
    derived = people.replace(derive={"v": sql, "twice": "id * 2"})
    result = dv.Rule(table=derived, expression="v = 'x'").run()
    assert result.status == "fail" and "secret" not in everything(result)
    assert set(result.rows().twice) == {2, 4}
    for check in (
        dv.Metric(table=derived, measure="count(*)", by="v", max=0),
        dv.Metric(table=people, measure=f"max({sql})", equals="x"),
        dv.Rule(table=people, expression=f"cast({sql} as integer) > 0"),
    ):
        result = check.run()
        assert result.status in ("fail", "error") and "secret" not in str(result.to_dict())


LOOK_UP = "select max(email) from people where id = n"
FUNCTIONS = {
    "postgresql": f"create function contact_of(n int) returns text language sql as '{LOOK_UP}'",
    "mariadb": f"create function contact_of(n int) returns text reads sql data return ({LOOK_UP})",
    "duckdb": f"create macro contact_of(n) as ({LOOK_UP})",
}
# Built into the engine, and unknown to the parser.
BUILT_IN = {"postgresql": "num_nulls(k)", "mariadb": "crc32(oct(k))", "duckdb": "gcd(k, 1)"}


@pytest.mark.parametrize("engine", FUNCTIONS)
@pytest.mark.parametrize("declared_on", ["suite", "table"])
def test_a_stored_function_cannot_uncover_it(databases, engine, declared_on):
    url = databases.on(engine, people=PEOPLE, orders={"columns": {"k": "int"}, "rows": [[1], [2]]})
    columns = f"k, contact_of(k) as v, {BUILT_IN[engine]} as harmless"
    databases.execute(url, FUNCTIONS[engine], f"create view seen as select {columns} from orders")
    db = dv.connect(url)
    tables = [
        db["seen"],
        db.query(f"select {columns} from orders"),
        db.table("orders", derive={"v": "contact_of(k)", "harmless": BUILT_IN[engine]}),
        db.table("orders", derive={"v": f"({LOOK_UP.replace('= n', '= k')})", "harmless": "k"}),
    ]
    people = db.table("people", sensitive="email" if declared_on == "table" else ())
    checks = [dv.Rule(table=table, expression="k = 0", name=str(n)) for n, table in enumerate(tables)]
    checks.append(dv.RowCount(table=people))
    *results, _ = dv.Suite(checks=checks, sensitive="email" if declared_on == "suite" else ()).run()
    for result in results:
        assert result.status == "fail" and "secret" not in everything(result), result
        assert "***" not in set(result.rows().harmless)


def test_a_view_over_a_file_is_masked_by_name(databases, tmp_path):
    pd.DataFrame({"id": [1], "email": ["secret"]}).to_parquet(path := tmp_path / "people.parquet")
    url = databases.on("duckdb", people=PEOPLE)
    databases.execute(url, f"create view filed as select id, email as v from read_parquet('{path}')")
    assert dv.connect(url).table("filed", sensitive="email").head().to_dict("records") == [
        {"id": 1, "v": "***"}
    ]


def test_one_table_does_not_change_the_errors_of_another(databases):
    db = dv.connect(databases.on("duckdb", people=PEOPLE, words=PEOPLE))
    rule = {"expression": "cast(email as integer) > 0"}
    assert "secret" not in dv.Rule(table=db.table("people", sensitive="email"), **rule).run().message
    assert "secret one" in dv.Rule(table=db["words"], **rule).run().message


SUITE = """
sensitive: [NAMES]
tables:
  people: {file: people.csv, key: email}
  orders: {file: orders.csv}
checks:
  - {name: people, check: not_null, table: people, column: age}
  - {name: orders, check: accepted_values, table: orders, column: kind, values: [a]}
"""


def suite_with(folder, names):
    (folder / "people.csv").write_text("email,last_name,age\nsecret one,Secret,\nsecret two,Secret,5\n")
    (folder / "orders.csv").write_text("id,kind\n1,plain\n")
    (folder / "dvkit.yml").write_text(SUITE.replace("NAMES", names))
    return dv.Suite.load(folder / "dvkit.yml")


@pytest.mark.parametrize("wrong", ["emial", "contact", "'e mail'", "people.email", "'*mial'", "'*_nmae'"])
def test_a_name_that_matches_nothing_masks_what_it_may_mean(tmp_path, wrong):
    suite = suite_with(tmp_path, f"{wrong}, {'email' if 'nmae' in wrong else 'last_name'}")
    for run in (suite.run(), suite.select("people").run()):
        assert (run[0].status, run[1].status) == ("warn", "fail") and wrong.strip("'") in run[0].message
        assert "secret" not in everything(run[1]).lower()
    alone = suite.checks[0].run()
    assert "secret" not in everything(alone).lower() and "matches no column" in repr(alone)
    with pytest.warns(UserWarning, match="matches no column"):
        assert "secret" not in suite.table("people").head().to_csv().lower()
    with pytest.raises(dv.DvkitError, match="No snapshot was saved"):
        suite.table("people").save_snapshot(tmp_path / "snapshot.parquet")


def test_a_name_in_another_table_and_a_pattern_as_a_precaution_mask_nothing_more(tmp_path):
    suite = suite_with(tmp_path, "email, '*_phone', 'passport*'")
    assert [result.status for result in suite.run()] == ["fail", "fail"]
    (selected,) = suite.select("orders").run()
    for rows in (selected.rows(), suite.checks[1].run().rows(), suite.table("orders").head()):
        assert list(rows.kind) == ["plain"]


def test_a_name_of_a_table_must_be_in_that_table(databases):
    db = dv.connect(
        databases.on("sqlite", people=PEOPLE, other={"columns": {"mail": "text"}, "rows": [["a"]]})
    )
    tables = [db.table("people", sensitive="mail"), db["other"]]
    warning, people, other = dv.Suite(checks=[dv.Rule(table=tables, expression="1 = 0")]).run()
    assert "mail matches no column of" in warning.message and "Did you mean email?" in warning.message
    assert "secret" not in everything(people) and list(other.rows().mail) == ["a"]


def test_a_name_is_not_taken_to_be_in_a_table_that_cannot_be_read(tmp_path):
    suite = suite_with(tmp_path, "emial")
    (tmp_path / "orders.csv").unlink()
    warning, people, orders = suite.run()
    assert "could not be read" in warning.message and orders.status == "error"
    assert people.status == "fail" and "secret" not in everything(people)
