"""A user's own check gets causes, rows, a chart and the explorer. The checks are the manual's, as printed."""

import copy
import datetime as dt
import re
from pathlib import Path

import pytest

import dvkit as dv

DAY = dt.date(2026, 3, 11)
MANUAL = {}
PAGE = (Path(__file__).parents[3] / "docs" / "extending.md").read_text()
exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.S)), MANUAL)


class AllIsPaid(dv.TableCheck):
    async def examine(self, scope):
        evidence = MANUAL["PaidAgainstBilled"](scope.rows(self.subject))
        total = (await evidence.cells())[()]
        return dv.Finding("fail" if total.miss else "pass", "Payments", total.miss, evidence=evidence)


@pytest.fixture
def connection(database):
    """300 sales on each of five days. On the last, the 100 by phone are unpaid returns."""
    rows = []
    for n in range(1500):
        channel = ["web", "store", "phone"][n % 3]
        amount = 10 + n % 97
        is_return = n < 300 and channel == "phone"
        day = str(DAY - dt.timedelta(n // 300))
        rows.append([n, day, channel, -amount if is_return else amount, 0 if is_return else amount])
    columns = {"id": "int", "day": "date", "channel": "text", "amount": "int", "paid": "int"}
    return dv.connect(database(sales={"columns": columns, "rows": rows}))


@pytest.fixture
def sales(connection):
    return connection.table("sales", key="id", time="day")


@pytest.mark.parametrize(
    ("check", "rows"), [(MANUAL["FewReturns"], 100), (MANUAL["SmallRefunds"], 100), (AllIsPaid, 300)]
)
def test_a_check_gets_causes_rows_a_chart_and_the_explorer(sales, check, rows):
    result = check(table=sales).run(DAY)
    assert result.status == "fail"
    assert [cause.segment for cause in result.causes] == [{"channel": "phone"}]
    assert result.why[-1] == "It is new: the day before did not have it."
    assert len(result.rows()) == rows
    assert max(len(trace.x) for trace in result.plot().data) >= 5
    explorer = result.explore()
    assert explorer.split == "channel"
    assert len(explorer.bars()) == 3
    assert set(explorer.narrow(channel="phone").selection.channel) == {"phone"}
    assert "phone" in result._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("check", [MANUAL["FewReturns"], AllIsPaid])
def test_a_table_without_a_time_gets_a_chart_too(connection, check):
    result = check(table=connection.table("sales", key="id")).run(DAY)
    assert result.status == "fail"
    assert result.plot().data


def test_a_count_leaves_the_check_as_a_plain_number(sales):
    class Detailed(dv.TableCheck):
        async def examine(self, scope):
            returns = await dv.count(scope.rows(self.subject), "amount < 0")
            return dv.Finding(self.grade(returns, 300), "Returns", returns, {"returns": returns})

    result = Detailed(table=sales).run(DAY)
    assert type(result.value) is int
    assert type(copy.deepcopy(result.details)["returns"]) is int
    assert result.to_dict()["details"]["returns"] == 100


def test_counted_rows_are_not_blamed_where_there_are_too_few_of_them(sales):
    class EnoughByPhone(dv.TableCheck):
        async def examine(self, scope):
            found = await dv.count(scope.rows(self.subject), "channel = 'phone'")
            # What is missing happens to equal what was found.
            return dv.Finding(self.grade(200 - found, 200), f"Only {found} by phone", found)

    result = EnoughByPhone(table=sales).run(DAY)
    assert (result.status, result.explain()) == ("fail", [])
    for look in (result.rows, result.plot):
        with pytest.raises(dv.DvkitError, match=r"EnoughByPhone gives no evidence.*dv\.FailingRows"):
            look()


def test_what_is_not_evidence_is_refused(sales):
    class Mistaken(dv.TableCheck):
        async def examine(self, scope):
            return dv.Finding("fail", "Wrong", evidence=scope.rows(self.subject))

    result = Mistaken(table=sales).run(DAY)
    assert result.status == "error"
    assert "must be a dv.Evidence, not Rows" in result.message
