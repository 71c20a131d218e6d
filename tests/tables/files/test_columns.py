import pytest

from dvkit.errors import DvkitError


def column(cells, separator=";"):
    return f"id{separator}v\n" + "".join(
        f'{n}{separator}"{cell}"\n' for n, cell in enumerate(cells.split("|"))
    )


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ("1|-2||0", "BIGINT", "1|-2|~|0"),
        (" 1 |+2|1 000|1'000", "BIGINT", "1|2|1000|1000"),
        ("1.0|20260311.0", "BIGINT", "1|20260311"),
        ("1|2|1.6", "DECIMAL(38,1)", "1.0|2.0|1.6"),
        ("1.234,50|7|,5|1.234", "DECIMAL(38,2)", "1234.50|7.00|0.50|1234.00"),
        ("1,234.50|12,34,567.00|1,234", "DECIMAL(38,2)", "1234.50|1234567.00|1234.00"),
        ("1.234|0.5", "DECIMAL(38,3)", "1.234|0.500"),
        ("1.234.567|1.234", "BIGINT", "1234567|1234"),
        ("$5.00|-$5.00|$-5.00|($5.00)|$(5.00)|5.00-", "DECIMAL(38,2)", "5.00|-5.00|-5.00|-5.00|-5.00|-5.00"),
        ("1\u00a0234,50 €|\u22123,00 €", "DECIMAL(38,2)", "1234.50|-3.00"),
        ("$ 5.00|$ -|$ 1.50", "DECIMAL(38,2)", "5.00|~|1.50"),
        ("12%|0.5 %", "DECIMAL(38,3)", "0.120|0.005"),
        ("12345678901234567890.12|0.01", "DECIMAL(38,2)", "12345678901234567890.12|0.01"),
        ("1.000000000000000001|2", "DECIMAL(38,18)", "1.000000000000000001|2.000000000000000000"),
        ("0.30000000000000004|1.5", "DOUBLE", "0.30000000000000004|1.5"),
        ("1.5E+3|2|1e-2|-inf", "DOUBLE", "1500.0|2.0|0.01|-inf"),
        ("1,5E+3|2,5", "DOUBLE", "1500.0|2.5"),
        ("9223372036854775807|1", "BIGINT", "9223372036854775807|1"),
        ("89490200001234567890|1", "VARCHAR", "89490200001234567890|1"),
        ("0042|17", "VARCHAR", "0042|17"),
        ("+4915112345678|+4930123456", "VARCHAR", "+4915112345678|+4930123456"),
        ("536365|536366|C536379", "VARCHAR", "536365|536366|C536379"),
        ("12E345|77E1", "VARCHAR", "12E345|77E1"),
        ("NA|DE| a |null", "VARCHAR", "NA|DE| a |null"),
        ("NA|NA", "VARCHAR", "NA|NA"),
        ("10.0.0.1|192.168.100.200|10.1.1.2", "VARCHAR", "10.0.0.1|192.168.100.200|10.1.1.2"),
        ("10.100.200.123|192.168.100.101|10.0.0.1", "VARCHAR", "10.100.200.123|192.168.100.101|10.0.0.1"),
        ("10.100.200.123|1.900.000.000", "BIGINT", "10100200123|1900000000"),
        ("1|n/a|NULL|-| ", "BIGINT", "1|~|~|~|~"),
        ("TRUE|false|", "BOOLEAN", "true|false|~"),
        ("2026-03-11|n/a|9999-12-31|0001-01-01", "DATE", "2026-03-11|~|9999-12-31|0001-01-01"),
        ("01/02/26|25/2/26", "DATE", "2026-02-01|2026-02-25"),
        ("1/2/2026|2/25/2026|2026-03-04", "DATE", "2026-01-02|2026-02-25|2026-03-04"),
        ("01/01/2026|02/02/2026", "DATE", "2026-01-01|2026-02-02"),
        ("01.02.2026|3. 4. 2026|05.06.99", "DATE", "2026-02-01|2026-04-03|1999-06-05"),
        ("2026/3/4|2026.03.05|2026年3月6日", "DATE", "2026-03-04|2026-03-05|2026-03-06"),
        ("4-MAR-26|04MAR2026|4 March 2026|4 May 2026", "DATE", "2026-03-04|2026-03-04|2026-03-04|2026-05-04"),
        ("Mar 4, 2026|Wednesday, March 4th, 2026|4 Sept 2026", "DATE", "2026-03-04|2026-03-04|2026-09-04"),
        ("1st June 2026|Tue, 2nd July 2026", "DATE", "2026-06-01|2026-07-02"),
        ("2026-03-04|2026-03-04T05:06:07.5", "TIMESTAMP", "2026-03-04 00:00:00|2026-03-04 05:06:07.5"),
        ("3/25/2026 1:05 PM|3/4/2026 12:00:01am", "TIMESTAMP", "2026-03-25 13:05:00|2026-03-04 00:00:01"),
        ("25.03.2026 8:05:01,25", "TIMESTAMP", "2026-03-25 08:05:01.25"),
        (
            "2026-03-04T05:06:07Z|2026-03-04 05:06:07.1234567+01:00|"
            "2026-03-04 05:06 -0230|2026-03-04 05:06+01",
            "TIMESTAMP WITH TIME ZONE",
            "2026-03-04 05:06:07+00|2026-03-04 04:06:07.123456+00|"
            "2026-03-04 07:36:00+00|2026-03-04 04:06:00+00",
        ),
    ],
)
def test_a_column_is_typed_from_all_its_values(read, cells, kind, values):
    loaded = read(column(cells))
    assert loaded.left_out == {}
    assert loaded.types[-1] == kind
    assert loaded.values == [None if value == "~" else value for value in values.split("|")]


@pytest.mark.parametrize(
    ("cells", "says"),
    [
        ("1.234|5", ["'1.234'", "decimal"]),
        ("1,234|5", ["'1,234'", "decimal"]),
        ("1.5|2.5|3,5", ["'3,5'", "decimal mark"]),
        ("1.5|2|tbd", ["'tbd'", "not a number"]),
        ("1|2|about 3", ["'about 3'"]),
        ("1|#REF!|#REF!", ["'#REF!'", "formula"]),
        ("$5|€5", ["one unit"]),
        ("0." + "1" * 40 + "|1", ["38 digits"]),
        ("03/11/2026|04/05/2026", ["'03/11/2026'", "time_format", "day", "month"]),
        ("26-03-11|26-03-12", ["%y-%m-%d"]),
        ("25/03/2026|26/03/2026|03/25/2026", ["'03/25/2026'"]),
        ("2026-02-28|2026-02-30", ["'2026-02-30'"]),
        ("2026-02-28|2026-02-27|soon", ["'soon'"]),
        ("2026-02-28|2026-02-27|epoch", ["'epoch'"]),
        ("2026-03-04 05:06:07|2026-03-04 05:06:07Z", ["zone"]),
    ],
)
def test_a_column_that_needs_a_guess_is_left_out_with_the_reason(read, cells, says):
    loaded = read(column(cells))
    assert loaded.names == ["id"]
    for words in ["export.csv", "column v", *says]:
        assert words in loaded.left_out["v"]
    assert read(column(cells), text=["V"]).values == cells.split("|")


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        ("1.234", {"decimal": ","}, ["1234"]),
        ("1.234", {"decimal": "."}, ["1.234"]),
        ("03/11/2026", {"time_format": "%m/%d/%Y"}, ["2026-03-11"]),
        ("03/11/26", {"time_format": "%d/%m/%Y"}, ["2026-11-03"]),
        ("03/11/2026 10:00", {"time_format": "%d/%m/%Y"}, ["2026-11-03 10:00:00"]),
        ("26/03/11", {"time_format": "%y/%m/%d"}, ["2026-03-11"]),
        ("11032026|01032026", {"time_format": "%d%m%Y"}, ["2026-03-11", "2026-03-01"]),
        ("111126|121226", {"time_format": "%Y%m%d"}, ["111126", "121226"]),
    ],
)
def test_an_option_settles_it(read, cells, options, values):
    assert read(column(cells), **options).values == values


def test_an_option_that_the_values_contradict_is_not_overruled(read):
    assert "'1.5'" in read(column("1.5"), decimal=",").left_out["v"]
    assert "'25/03/2026'" in read(column("25/03/2026"), time_format="%m/%d/%Y").left_out["v"]


def test_other_columns_and_the_separator_settle_it(read):
    assert read("a;b\n0,5;1.234\n").values == ["1234"]
    assert read("a;b\n03/25/2026;03/04/2026\n").values == ["2026-03-04"]
    assert read(column("1.234", ",")).values == ["1.234"]
    assert read(column("1,234", ",")).values == ["1234"]


def test_a_version_number_does_not_settle_the_mark_against_the_separator(read):
    assert "b" in read("version;b\n1.5;1.234\n").left_out
    assert "b" in read('pair,b\n"1,2",1.234\n').left_out


def test_a_late_value_counts(read):
    loaded = read("id,v\n" + "1,2\n" * 50_000 + "1,1.6\n")
    assert (loaded.values[0], loaded.values[-1]) == ("2.0", "1.6")


def test_a_file_with_no_readable_column_is_an_error(read):
    with pytest.raises(DvkitError, match="time_format"):
        read("day\n01/02/2026\n")


@pytest.mark.parametrize(
    "options",
    [{"decimal": ";"}, {"header": -1}, {"separator": "||"}, {"time_format": "dd/mm"}, {"time_format": "%Q"}],
)
def test_a_wrong_option_is_named(read, options):
    with pytest.raises(DvkitError, match=next(iter(options))):
        read("a,b\n1,2\n", **options)
