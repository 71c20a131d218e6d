import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dvkit as dv
from dvkit.views.lineage import flow

COLUMNS = {"id": "int", "region": "text", "amount": "decimal(9,2)"}
ORDERS = [[1, "N", 10], [2, "N", 20], [3, "S", 30], [4, "S", 40]]
STEPS = """\
steps:
  - name: Summarise
    inputs: db.sales
    outputs: db.mart
    grain: region
    invariants:
      orders: {source: count(*), target: sum(orders)}
      revenue: {source: sum(amount), target: sum(revenue)}
  - {name: Stage, inputs: db.orders, outputs: db.staged,
     invariants: &kept {orders: count(*), revenue: sum(amount)}}
  - {name: Load, inputs: db.staged, outputs: db.sales, rejects: db.rejected, invariants: *kept}
"""
WHOLE = "Pipeline: orders and revenue end to end, up to db.mart"


def load(tmp_path, url, text=STEPS):
    (tmp_path / "dvkit.yml").write_text(f"connections:\n  db: {url}\n{text}")
    return dv.Suite.load(tmp_path)


@pytest.fixture
def url(database):
    rows = {"orders": ORDERS, "staged": ORDERS, "sales": ORDERS[:3], "rejected": ORDERS[3:]}
    mart = {
        "columns": {"region": "text", "orders": "int", "revenue": "int"},
        "rows": [["N", 2, 30], ["S", 1, 30]],
    }
    return database(mart=mart, **{name: {"columns": COLUMNS, "rows": some} for name, some in rows.items()})


def test_the_first_step_where_the_figures_part_is_named(database, url, tmp_path):
    suite = load(tmp_path, url)
    names = ["Pipeline: Stage", "Pipeline: Load", "Pipeline: Summarise", WHOLE]
    assert [(r.name, r.status) for r in suite.run()] == [(name, "pass") for name in names]

    database.execute(url, "delete from sales where id = 2")
    database.execute(url, "update mart set orders = 1, revenue = 9 where region = 'N'")
    run = suite.run()
    assert [r.status for r in run] == ["pass", "fail", "fail", "fail"]
    assert run[WHOLE].message.endswith('The figures first part at the step "Load"')
    assert run[WHOLE].details["totals"]["revenue"] == {"source": 100, "target": 39, "rejects": 40, "gap": 21}
    # Summarise lost money of its own, so it is no mere consequence.
    assert [r.upstream for r in run] == [None, None, None, "Pipeline: Load"]
    assert flow(run).data.count("dv-status fail") == 5


def test_quick_runs_the_steps_only_after_a_failure(database, url, tmp_path):
    steps = load(tmp_path, url).steps
    quick = dv.Suite(checks=[dv.Pipeline(steps=steps, quick=True)])
    assert [(r.name, r.status) for r in quick.run()] == [(WHOLE, "pass")]
    database.execute(url, "delete from rejected")
    run = quick.run()
    assert [(r.status, r.after) for r in run] == [
        ("fail", None),
        ("pass", WHOLE),
        ("fail", WHOLE),
        ("pass", WHOLE),
    ]
    assert {r.key for r in run} == {r.key for r in dv.Suite(steps=steps).run()}


def frame(name, **columns):
    return dv.table(pd.DataFrame(columns), name=name)


def test_quick_still_runs_a_step_that_no_chain_covers():
    a, b, c = frame("a", x=[1, 2]), frame("b", x=[1, 5]), frame("c", x=[1, 5])
    steps = [
        dv.Step(inputs=a, outputs=b, invariants={"rows": "count(*)", "x": "sum(x)"}),
        dv.Step(inputs=b, outputs=c, invariants={"rows": "count(*)"}),
    ]
    assert dv.Pipeline(steps=steps, quick=True).run().name == "Pipeline: a to b"


@pytest.mark.parametrize("quick", [True, False])
@pytest.mark.parametrize(("net", "status"), [(100, "pass"), (119, "fail")])
def test_a_table_that_two_steps_measure_differently_ends_the_chain(quick, net, status):
    a, b, c = frame("a", x=[119]), frame("b", x=[119], tax=[19]), frame("c", x=[net])
    steps = [
        dv.Step(inputs=a, outputs=b, invariants={"x": "sum(x)"}),
        dv.Step(inputs=b, outputs=c, invariants={"x": {"source": "sum(x - tax)", "target": "sum(x)"}}),
    ]
    assert dv.Pipeline(steps=steps, quick=quick).run().status == status


def test_a_steps_tolerance_raises_no_alarm_from_end_to_end():
    a, b, c = frame("a", x=[100]), frame("b", x=[99]), frame("c", x=[99])
    steps = [
        dv.Step(inputs=a, outputs=b, invariants={"x": {"measure": "sum(x)", "tolerance": "1%"}}),
        dv.Step(inputs=b, outputs=c, invariants={"x": "sum(x)"}),
    ]
    assert dv.Suite(steps=steps).run().status == "pass"


@settings(max_examples=12)
@given(st.data())
def test_splits_merges_and_copies_balance_and_a_loss_is_found(data):
    """Each table is one number, in a column whose name is its own."""
    amounts, moves = [1000, 500], []
    for _ in range(data.draw(st.integers(2, 5))):
        inputs = data.draw(
            st.lists(st.sampled_from(range(len(amounts))), min_size=1, max_size=2, unique=True)
        )
        moves.append((inputs, len(amounts)))
        amounts += [sum(amounts[n] for n in inputs) - 3, 2, 1]

    def run():
        tables = [frame(f"t{n}", **{f"c{n}": [amount]}) for n, amount in enumerate(amounts)]
        steps = [
            dv.Step(
                name=f"s{first}",
                inputs=[tables[n] for n in inputs],
                outputs=tables[first : first + 2],
                rejects=tables[first + 2],
                invariants={"x": {"measure": "0", "tables": {f"t{n}": f"sum(c{n})" for n in used}}},
            )
            for inputs, first in moves
            for used in [[*inputs, *range(first, first + 3)]]
        ]
        return dv.Suite(checks=[dv.Pipeline(steps=steps, quick=True, causes=False)]).run()

    assert run().status == "pass"
    amounts[moves[-1][1]] -= 1
    failed = [result for result in run() if result.status == "fail"]
    assert {r.details.get("first_step", r.details["steps"][0]) for r in failed} == {f"s{moves[-1][1]}"}


@pytest.mark.parametrize(
    ("step", "told"),
    [
        ("{name: Back, inputs: db.mart, outputs: db.staged}", "line 14: the steps form a cycle: .*Back"),
        ("{inputs: db.mart, outputs: db.mart}", "line 14: the steps form a cycle"),
        ("{inputs: finance, outputs: db.mart}", "line 14: .*finance is neither a name under tables"),
        (
            "{inputs: db.web, outputs: db.sales, invariants: count(*)}",
            "line 14: Load and .* both fill db.sales",
        ),
        ("{name: Load, inputs: db.a, outputs: db.b}", "line 14: two steps are called Load"),
        ("{inputs: db.a, output: db.b}", "line 14: output: no such field. Did you mean outputs"),
        ("db.a", "line 14: a step is a mapping"),
    ],
)
def test_a_faulty_step_is_told_with_its_line(tmp_path, step, told):
    with pytest.raises(dv.DvkitError, match=told):
        load(tmp_path, "db.duckdb", f"{STEPS}  - {step}\n")


def test_a_missing_table_is_an_error_of_its_steps(database, url, tmp_path):
    database.execute(url, "drop table staged")
    run = load(tmp_path, url).run()
    assert [r.name for r in run if r.status == "error"] == ["Pipeline: Stage", "Pipeline: Load"]
    assert "has no table staged" in run["Pipeline: Load"].message
    assert flow(run).data.count("dv-status error") == 4


def test_included_files_add_their_steps(tmp_path):
    (tmp_path / "more.yml").write_text("steps: [{name: Export, inputs: db.mart, outputs: {file: out.csv}}]")
    steps = load(tmp_path, "db.duckdb", f"{STEPS}include: more.yml").steps
    assert [step.title for step in steps] == ["Stage", "Load", "Summarise", "Export"]
