import dvkit as dv


def test_a_digit_is_0_to_9_on_every_engine(database):
    rows = [["12"], ["\N{ARABIC-INDIC DIGIT ONE}\N{ARABIC-INDIC DIGIT TWO}"], ["ab"]]
    table = dv.connect(database(t={"columns": {"s": "text"}, "rows": rows}))["t"]
    offending = [
        dv.Pattern(table=table, column="s", regex=r).run().value for r in (r"\d+", r"[\d.]+", r"\D+")
    ]
    assert offending == [2, 2, 1]
