"""What `dvkit init` writes, for all that users point it at."""

import gzip
from pathlib import Path

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from dvkit.demo import vault
from dvkit.query import profile
from dvkit.runs.suite_file.document import Document
from dvkit.suggest.draft import _wrapped
from dvkit.suggest.sources import Sources

SMALL = {"columns": {"id": "int"}, "rows": [[1], [2]]}


def kinds(suite, kind):
    return [check for check in suite.checks if check.kind == kind]


def test_nothing_is_overwritten(databases, init):
    Path("dvkit.yml").write_text("mine")
    assert "exists, and was left alone" in init(databases.on("sqlite", t=SMALL), exits=2)
    assert Path("dvkit.yml").read_text() == "mine"


@pytest.mark.parametrize(
    ("target", "says"),
    [("no.csv", "no file or folder"), (".", "no table"), ("host=a password=hunter22", "Give a")],
)
def test_nothing_to_learn_from(init, target, says):
    said = init(target, exits=2)
    assert says in said
    assert "hunter22" not in said
    assert not any(Path().iterdir())


def test_a_password_becomes_a_variable(databases, init, load):
    url = sa.make_url(databases.on("postgresql", t=SMALL))
    url = url.set(password=url.password or "p@ss/w0rd").render_as_string(hide_password=False)
    said, text = init(url), Path("dvkit.yml").read_text()
    variable = f"{sa.make_url(url).database.upper()}_PASSWORD"
    assert f":${{{variable}}}@" in text
    assert f"Set {variable}" in said
    assert load(url).run().status == "pass"


def test_secrets_among_a_urls_options_become_variables():
    sources = Sources(Path())
    assert sources._url("trino://me@host/hive?access_token=abc&source=x", "hive") == (
        "trino://me@host/hive?access_token=${HIVE_ACCESS_TOKEN}&source=x"
    )


def test_schemas_and_tables_can_be_chosen(databases, init, load):
    url = databases.on("postgresql", t=SMALL)
    databases.execute(
        url, "create schema dw", *(f"create table dw.{name} as select * from t" for name in "ab")
    )
    init(url, "--schema", "DW")
    assert list(load(url).tables) == ["dw.a", "dw.b"]
    assert load(url).run().status == "pass"
    assert "dw.a" not in init(url, "--table", "b", "--out", "-")
    assert "Did you mean dw" in init(url, "--schema", "dww", "--out", "-", exits=2)


def test_a_table_that_cannot_be_read_is_named_and_the_others_go_on(databases, init, load):
    url = databases.on("duckdb", t=SMALL, gone=SMALL, empty={"columns": {"id": "int"}})
    databases.execute(url, "create view broken as from gone", "drop table gone")
    said = init(url)
    assert "Not checked: broken" in said
    assert "Not checked: empty" in said
    assert "broken, empty" in Path("dvkit.yml").read_text()
    assert "2 tables are not checked (broken and empty)" in load().run().verdict


def test_awkward_names_and_values_survive(database, init, load):
    columns = {"no": "int", "a, b: [c]": "int", "${HOME} status": "text", "é #'": "text", "a*": "int"}
    values = ["NO", "007", "18:30", "null", "${X}", " a: b", "", "1.50", "{x}"]
    table = {"columns": columns, "rows": [[n, 1, values[n % 9], "x", 1] for n in range(90)]}
    names = ["null", "Order Details", "a: #b", "what?", "v1.2", "007", "${X}"]
    url = database(**dict.fromkeys(names, table))
    init(url)
    suite = load(url)
    assert suite.run().exit_status(strict=True) == 0
    assert [table.key for table in suite.tables.values()] == [("no",)] * len(names)


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\x85")), min_size=2, max_size=30))
def test_any_text_reads_back(tmp_path, texts):
    path = tmp_path / "line.yml"
    path.write_text("\n".join(_wrapped("  - ", {"one": texts[0], "many": texts})), "utf-8")
    assert Document.read(path).data == [{"one": texts[0], "many": texts}]


def test_a_folder_with_paths_that_start_at_the_suite(init, load):
    Path("data").mkdir()
    for day in (1, 2):
        Path(f"data/orders_2026-03-0{day}.csv").write_text(f"order_id,customer_id\n{day}1,1\n{day}2,1\n")
    Path("data/customers.csv").write_text("customer_id;city\n1;Ulm\n2;Ulm\n")
    Path("data/broken.parquet").write_text("not Parquet")
    Path("data/Thumbs.db").write_text("no database")
    said = init("data", "--out", "checks/suite.yml")
    assert "Not checked: broken" in said
    assert "Not checked: Thumbs.db" in said
    assert "file: ../data/customers.csv" in Path("checks/suite.yml").read_text()
    assert load(path="checks/suite.yml").run().status == "pass"
    Path("data/orders_2026-03-03.csv").write_text("order_id,customer_id\n31,9\n")
    assert load(path="checks/suite.yml").run().worst_first()[0].kind == "references"
    assert load(path="checks/suite.yml").run().status == "fail"


def test_a_family_of_files_may_be_packed_and_takes_in_no_other_family(init, load):
    for name in ("sales_2025", "sales_2026", "sales_2026_returns"):
        Path(f"{name}.csv.gz").write_bytes(gzip.compress(b"id,units\n1,5\n"))
    init(".")
    assert {name: table.profile().rows for name, table in load().tables.items()} == {
        "sales": 2,
        "sales_2026_returns": 1,
    }


def test_each_sheet_is_a_table(init, load):
    import pandas as pd

    with pd.ExcelWriter("plan.xlsx") as workbook:
        for sheet in ("North", "2026"):
            pd.DataFrame({"id": [1, 2], "units": [5, 5]}).to_excel(workbook, sheet_name=sheet, index=False)
    init("plan.xlsx")
    assert list(load().tables) == ["plan_North", "plan_2026"]
    assert load().run().status == "pass"


def test_declared_relations_and_a_few_known_orphans(databases, init, load):
    url = databases.on("sqlite")
    databases.execute(
        url,
        "create table a (x int, y int, primary key (x, y))",
        "create table b (id int primary key, p int, q int, foreign key (p, q) references a (x, y))",
        "insert into a values (1, 1)",
        "insert into b values " + ", ".join(f"({n}, 1, {1 + (n < 2)})" for n in range(100)),
    )
    assert "b has 2 rows (2%) whose p, q is not in a" in init(url)
    assert load().run().status == "warn"
    databases.execute(url, "update b set q = 3 where id > 90")
    assert load().run().status == "fail"


def test_what_the_sample_suggests_is_confirmed_in_full(databases, init, load, monkeypatch):
    monkeypatch.setattr(profile, "SAMPLE_ROWS", 200)
    rows = [[n, ["a", "b"][n % 2], ["a", "b"][n % 2]] for n in range(2000)]
    rows[500] = [499, "rare", "a"]
    url = databases.on("duckdb", t={"columns": {"id": "int", "status": "text", "type": "text"}, "rows": rows})
    assert "t has 1 row (0.1%) repeating" in init(url)
    assert load().run().status == "warn"


def test_names_that_run_together_and_lines_that_lie_apart(databases, init, load, monkeypatch):
    monkeypatch.setattr(profile, "SAMPLE_ROWS", 200)
    orders = {"columns": {"o_orderkey": "int", "prepaid": "int"}, "rows": [[n, 0] for n in range(1000)]}
    lines = [[n, line] for line in (1, 2) for n in range(1000)]
    lineitem = {"columns": {"l_orderkey": "int", "l_linenumber": "int"}, "rows": lines}
    init(databases.on("sqlite", orders=orders, lineitem=lineitem))
    assert [table.key for table in load().tables.values()] == [
        ("l_orderkey", "l_linenumber"),
        ("o_orderkey",),
    ]
    assert [check.to.name for check in kinds(load(), "references")] == ["orders"]


def test_the_demo_vault_is_declared(init, load):
    vault.build("demo")
    init("demo/vault.duckdb")
    declared = {c.subject.name: c.kind for c in load().checks if hasattr(c, "hash_key")}
    assert declared == {
        **dict.fromkeys(["hub_customer", "hub_order"], "hub"),
        **dict.fromkeys(["sat_customer", "sat_order"], "satellite"),
        **{"link_order": "link", "pit_customer": "pit"},
    }
    # The demo's old defects warn, and the orders that its last day lost are found.
    run = load().run()
    assert [result.kind for result in run if result.status == "fail"] == ["reconcile"]
    assert {result.table for result in run if result.status == "warn"} >= {"hub_order", "sat_customer"}


def test_a_vault_named_by_suffixes_with_its_variants(databases, init, load):
    def table(columns, rows):
        names = dict.fromkeys(columns.split(), "text") | {"ldts": "timestamp", "rsrc": "text"}
        return {"columns": names, "rows": [[*row.split(), "2026-03-01 00:00:00", "crm"] for row in rows]}

    url = databases.on(
        "sqlite",
        account_h=table("hk_account_h iban", ["a x", "b y"]),
        country_rh=table("code", ["DE"]),
        country_rs=table("code hd_country_rs label", ["DE 1 Germany"]),
        account_s=table("hk_account_h hd_account_s kind", ["a 1 home", "a 2 work", "b 1 home", "b 2 work"]),
        payment_nl=table(
            "hk_payment_l hk_payer_account_h hk_account_h txn", ["1 a b 1", "2 a b 2", "3 a b 3"]
        ),
        bridge_payments=table("hk_payment_l hk_account_h", ["1 a"]),
        products_s={"columns": {"id": "int"}, "rows": [[1]]},
    )
    init(url)
    checks = {check.subject.name: check for check in load().checks}
    assert (checks["account_h"].business_key, checks["account_h"].load_date) == (("iban",), "ldts")
    assert (checks["country_rh"].hash_key, checks["country_rs"].business_key) == (None, ("code",))
    assert checks["account_s"].multi_active_key == ("kind",)
    assert (len(checks["payment_nl"].hubs), checks["payment_nl"].transaction_key) == (2, ("txn",))
    assert len(checks["bridge_payments"].references) == 2
    assert checks["products_s"].kind == "not_null"
    assert load().run().status == "pass"


def test_secret_options_of_a_url_become_variables(databases, init):
    url = databases.on("postgresql", t={"columns": {"id": "int"}, "rows": [[1], [2]]})
    init(f"{url}?application_name=checks&sslpassword=s3cret-value")
    name = sa.make_url(url).database.upper()
    written = Path("dvkit.yml").read_text()
    assert f":${{{name}_PASSWORD}}@" in written
    assert f"?application_name=checks&sslpassword=${{{name}_SSLPASSWORD}}" in written
