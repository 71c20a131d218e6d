"""What only a cluster shows. See tests/support/trino.py for how to run it."""

import pytest

import dvkit as dv
from dvkit.engines.trino import Trino


@pytest.fixture
def cluster(servers):
    return dv.connect(servers.url("trino"))


@pytest.fixture
def rows_returned(monkeypatch):
    """Counts all the rows that leave the cluster."""
    cursors, execute = [], Trino.execute

    def watched(*arguments, **options):
        cursors.append(execute(*arguments, **options))
        return cursors[-1]

    monkeypatch.setattr(Trino, "execute", watched)
    return lambda: sum(cursor._query.result.rownumber for cursor in cursors)


def test_checks_and_causes_return_only_aggregates_and_the_lost_keys(cluster, rows_returned):
    lines = cluster.table("tpch.tiny.lineitem", key=["orderkey", "linenumber"])
    landed = lines.replace(name="landed", where="shipmode <> 'AIR'")
    run = dv.Suite(
        checks=[
            dv.Unique(table=lines),
            dv.References(table=lines, key="orderkey", to=cluster["tpch.tiny.orders"]),
            dv.Checksum(source=lines, target=lines),
            dv.Reconcile(source=lines, target=landed, measures=["count(*)", "sum(extendedprice)"]),
        ]
    ).run()
    assert [result.status for result in run] == ["pass", "pass", "pass", "fail"]
    assert [cause.segment for cause in list(run)[-1].causes] == [{"shipmode": "AIR"}]
    lost_keys = 8491
    assert 0 < rows_returned() < lost_keys + 6000


def test_a_diff_moves_few_of_three_million_rows(cluster, rows_returned):
    orders = cluster.table("tpch.sf1.orders", key="orderkey")
    later = orders.replace(
        where="orderkey <> 7", derive={"totalprice": "totalprice + if(orderkey = 32, 0.01, 0)"}
    )
    result = dv.Diff(source=orders, target=later, causes=False).run()
    assert [(row["difference"], row["orderkey"]) for row in result.sample] == [
        ("missing", 7),
        ("changed", 32),
    ]
    assert rows_returned() < 100_000


def test_the_time_limit_stops_a_query(servers):
    lines = dv.connect(servers.url("trino"), timeout=3)["tpch.sf100.lineitem"]
    assert "timeout of 3s" in dv.NotNull(table=lines, column="comment").run().message
