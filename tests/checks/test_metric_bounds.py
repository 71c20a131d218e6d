"""A metric's bounds order numbers and times, and never text."""

import dvkit as dv


def test_text_is_not_held_to_a_bound_by_the_alphabet(database):
    columns = {"v": "text", "day": "text", "d": "date"}
    rows = [["20", "2026-03-11", "2026-03-11"], ["3000", "2026-03-09", "2026-03-09"]]
    table = dv.connect(database(t={"columns": columns, "rows": rows}))["t"]

    def run(measure, **bounds):
        return dv.Metric(table=table, measure=measure, **bounds).run()

    for bounds in ({"max": 50}, {"max": "50"}, {"min": "5%"}, {"equals": 3000}, {"max": "2027-01-01"}):
        result = run("max(v)", **bounds)
        assert (result.status, "text" in result.message) == ("error", True)
    assert run("max(d)", max=50).status == "error"
    assert [run("max(v)", equals=text).status for text in ("3000", "x")] == ["pass", "fail"]
    assert [run("max(day)", min=day).status for day in ("2026-03-11", "2026-03-12")] == ["pass", "fail"]
