"""Reading files: lines, dialects, encodings, and SQL that cannot be reviewed."""

import pytest

from dvkit.demo.shop import PROJECT
from dvkit.errors import DvkitError
from dvkit.lint import review
from dvkit.lint.scripts import MAX_FILE_BYTES

FAULTY = "-- Umsätze; je Stück\n\nselect\n    id,\n    amount / quantity\nfrom orders;\n"


def reviewed(folder, sql, **options):
    (folder / "load.sql").write_bytes(sql if isinstance(sql, bytes) else sql.encode())
    return review(folder, **options)


def places(result):
    return [(finding.line, finding.rule) for finding in result.findings]


def test_the_demos_only_fault_is_its_inner_join():
    [finding] = review(PROJECT / "etl").findings
    assert (finding.file.name, finding.rule) == ("4_fact_sales.sql", "inner_join_nullable")
    assert finding.file.read_text().splitlines()[finding.line - 1].startswith("join dim_salesperson")
    assert "stg_orders.salesperson_id can be NULL" in finding.message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_the_line_is_right_however_the_file_was_saved(tmp_path, encoding, line_end):
    result = reviewed(tmp_path, FAULTY.replace("\n", line_end).encode(encoding))
    assert places(result) == [(5, "unguarded_division")]
    assert result.exit_status() == 1


@pytest.mark.parametrize(
    "sql",
    [
        "select from where (",
        "selec id",
        "else delete from t",
        "select 1 join t using (id)",
        "insert into t (a) selct 1 from u",
        "do $$ begin insert into t select * from u; end $$",
        "create function f() returns void as $$ insert into t select * from u $$ language sql",
        "select * from {{ ref('orders') }}",
        "execute immediate 'insert into t select * from u'",
        "exec ('insert into t select * from u')",
        "select " + "(" * 2000 + "1" + ")" * 2000,
    ],
    ids=lambda sql: sql[:20],
)
def test_what_cannot_be_parsed_is_an_error_and_the_rest_is_still_reviewed(tmp_path, sql, caplog):
    result = reviewed(tmp_path, f"select 1;\n{sql};\nselect a / b from t;")
    assert places(result) == [(2, "unreadable"), (3, "unguarded_division")]
    assert result.exit_status() == 2
    assert not caplog.records


@pytest.mark.parametrize(
    "content",
    [b"select 'open", b"select 1 /* open", bytes(range(256)), b" " * MAX_FILE_BYTES + b" "],
    ids=range(4),
)
def test_a_file_that_cannot_be_read_is_an_error(tmp_path, content):
    assert reviewed(tmp_path, content).exit_status() == 2


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "-- nothing yet;",
        "begin; set search_path = dw; analyze t; vacuum; grant select on t to analyst; commit;",
        "create sequence s; create schema dw; comment on table t is 'x'; alter table t owner to etl",
        "select `a b` from t where c = 'it\\'s'",
        "select top 5 [a b] from dbo.t with (nolock)\nGO\nselect 1",
        "create procedure p as begin set nocount on; if 1 > 0 begin select 1; end end\nGO\nexec p",
        "select a::int, $$;$$ from t where b ~* 'x'",
    ],
)
def test_ordinary_scripts_are_read_without_naming_a_dialect(tmp_path, sql):
    assert reviewed(tmp_path, sql).findings == ()


@pytest.mark.parametrize(
    ("comment", "encoding"),
    [("montant à payer", "cp1252"), ("La tabella è vuota", "cp1252"), ("Загрузка заказов", "cp1251")],
)
def test_the_encoding_of_a_comment_does_not_matter(tmp_path, comment, encoding):
    assert reviewed(tmp_path, f"-- {comment}\nselect 1".encode(encoding)).findings == ()


def test_an_unknown_table_is_not_judged_rather_than_passed(tmp_path):
    result = reviewed(tmp_path, "select 1 from orders o join agents a on a.id = o.agent_id")
    assert {finding.status for finding in result.findings} == {"skip"}
    assert "2 places not judged" in result.summary()
    assert (result.exit_status(), result.exit_status(strict=True)) == (0, 1)


@pytest.mark.parametrize(
    "sql",
    [
        "create or replace table t as select * from t; select 1 from t join t as u using (id)",
        "create view t as from u; create view u as from t; select 1 from t join u using (id)",
        "with recursive t as (select 1 a union all select t.a from t) select 1 from t join t u using (a)",
    ],
)
def test_circular_definitions_are_not_judged(tmp_path, sql):
    assert {finding.status for finding in reviewed(tmp_path, sql).findings} == {"skip"}


@pytest.mark.parametrize(
    ("sql", "lines"),
    [
        ("select a / b, -- dvkit: allow unguarded_division\nc / d from t", [2]),
        ("select\n-- dvkit: allow append_doubles, unguarded_division\na / b from t", []),
        ("select a / b from t -- dvkit: allow append_doubles", [1]),
        ("-- dvkit: allow unreadable\ndo $$ begin end $$;\ndo $$ begin end $$", [3]),
    ],
)
def test_a_comment_allows_one_rule_in_one_place(tmp_path, sql, lines):
    assert [finding.line for finding in reviewed(tmp_path, sql).findings] == lines


@pytest.mark.parametrize(
    "stage",
    [
        "select a.id, a.n * b.n as n from s{0} a join s{0} b on a.id = b.id",
        "select id, coalesce(n, n) * n as n from s{0}",
        "select * from s{0} union all select * from s{0}",
    ],
)
@pytest.mark.parametrize(("first", "found"), [("1", []), ("nullif(id, 0)", ["not_in_nullable"])])
def test_queries_that_each_read_the_one_before_twice_are_followed_once(tmp_path, stage, first, found):
    stages = "".join(f", s{n + 1} as ({stage.format(n)})" for n in range(40))
    sql = (
        f"create table t (id int primary key); with s0 as (select id, {first} as n from t){stages} "
        "select sum(n), sum(1 / n) from s40 where id not in (select n from s40)"
    )
    assert [finding.rule for finding in reviewed(tmp_path, sql).findings] == found


def test_an_earlier_file_may_empty_the_table_but_another_load_does_not_count(tmp_path):
    append = "insert into t (a) select a from u;"
    (tmp_path / "empty.sql").write_text("truncate t;")
    assert places(reviewed(tmp_path, append)) == []
    (tmp_path / "empty.sql").write_text("truncate t;" + append)
    assert places(reviewed(tmp_path, append)) == [(1, "append_doubles")]


def test_each_file_sees_its_own_work_table(tmp_path):
    query = "select 1 from t where 1 not in (select a from work)"
    (tmp_path / "other.sql").write_text(f"create temp table work (a int not null); {query}")
    result = reviewed(tmp_path, f"create temp table work (a int); {query}")
    assert [finding.file.name for finding in result.findings] == ["load.sql"]


def test_nothing_to_review_is_an_error(tmp_path):
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/other.sql").touch()
    with pytest.raises(DvkitError, match=r"no \.sql file"):
        review(tmp_path)


def test_misspelt_names_get_a_suggestion(tmp_path):
    with pytest.raises(DvkitError, match="Did you mean postgres"):
        reviewed(tmp_path, "select 1", dialect="postgresql")
    with pytest.raises(DvkitError, match=r"Did you mean load\.sql"):
        review(tmp_path / "laod.sql")
