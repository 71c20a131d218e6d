import gzip

import pytest

from dvkit.errors import DvkitError

CLEAN = "name,day,amount\nZoë,2026-03-11,1.50\nBob,2026-03-12,2.25\n"
ROWS = [("Zoë", "2026-03-11", "1.50"), ("Bob", "2026-03-12", "2.25")]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ", " | ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n", "\n,,\n", "\n  \n", "\r\r\n")),
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1252")),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.rstrip(),
        CLEAN.replace("name,day", " name ,day\u00a0"),
        CLEAN.replace("1.50", "1.50,,"),
        CLEAN.replace("Bob", "name,day,amount\nBob"),
        CLEAN.replace("Zoë", ",,$\nZoë"),
        CLEAN.replace("Zoë", "-,[date],(in EUR)\nZoë"),
        GERMAN,
        "sep=;\n" + GERMAN,
        "Umsatz, März\nin Euro, netto\n" + GERMAN,
        "Sales\n" + CLEAN,
        "Sales,,\n,,\n" + CLEAN,
        '"Big" sales\n' + CLEAN,
        "Sales, March, all shops\n\n" + CLEAN,
        "Sales, March 2026\n" + CLEAN,
        "Report:,Sales\nPrinted,2026-03-13\nShop,12\nUser,ann\n\n" + CLEAN,
        "# one, two, three, four\n" + CLEAN,
        "Who,When,\n" + CLEAN,
        CLEAN + "Total,,3.75\n",
        CLEAN + "\nGrand total:,,3.75\n\nSource: finance\n",
        CLEAN + ",Total,3.75\n",
        CLEAN + "(2 rows)\n",
        CLEAN + "Generated on 13 March 2026, by Ann\n",
        CLEAN + "\nAll amounts in euros\n",
        CLEAN.replace("Zoë", "Total,,3.75\nZoë"),
        CLEAN.replace("Bob", "Zoë Total,,1.50\nBob") + "Bob Total,,2.25\nGrand Total,,3.75\n",
    ],
)
def test_a_file_as_people_save_it_equals_the_clean_one(read, content):
    loaded = read(content)
    assert (loaded.names, loaded.rows) == (["name", "day", "amount"], ROWS)


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("a,b\n", "a b", []),
        ("a,A,,a_2\n1,2,3,4\n", "a A_3 column_3 a_2", [("1", "2", "3", "4")]),
        (",a\n0,x\n1,y\n", "column_1 a", [("0", "x"), ("1", "y")]),
        ("a,b,\nx,1,2\ny,3,4\n", "a b column_3", [("x", "1", "2"), ("y", "3", "4")]),
        ("shop,2025,2026\nx,1,2\n", "shop 2025 2026", [("x", "1", "2")]),
        ("#,rowid\n1,x\n", "# rowid", [("1", "x")]),
        ("a,b,c\n1,2\n3\n4,5,6\n", "a b c", [("1", "2", None), ("3", None, None), ("4", "5", "6")]),
        ("a,b\n\nx,n/a\ny,1\nz,2\n", "a b", [("x", None), ("y", "1"), ("z", "2")]),
        (
            'a,b\n"x\ny",1\n"say ""hi""",2\n5" pipe,\n',
            "a b",
            [("x\ny", "1"), ('say "hi"', "2"), ('5" pipe', None)],
        ),
        ('a,b\r\n"x\ny",1\r\n', "a b", [("x\ny", "1")]),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", "id tags", [("1", "a;b;c"), ("2", "d;e;f")]),
        ("v\n1,5\n2,5\n", "v", [("1.5",), ("2.5",)]),
        ("v\n1\n\n2\n\n", "v", [("1",), (None,), ("2",)]),
        ('v\n1\n""\n', "v", [("1",), (None,)]),
        ('v\n"Smith, J"\n"Doe, J"\n', "v", [("Smith, J",), ("Doe, J",)]),
        ("Ids\n\nv\n1\n2\n", "v", [("1",), ("2",)]),
        ("a,b\nkg,\nt,1\ng,2\n", "a b", [("kg", None), ("t", "1"), ("g", "2")]),
        ("a,b\n,(5)\nx,1\ny,2\n", "a b", [(None, "-5"), ("x", "1"), ("y", "2")]),
        ("a,b\nShell,1\nTotal,5\nBP,2\n", "a b", [("Shell", "1"), ("Total", "5"), ("BP", "2")]),
        ("a,b\nShell,5\nTotal Wine,5\n", "a b", [("Shell", "5"), ("Total Wine", "5")]),
        ("a,b,c\nBP,UK,1\nTotal,FR,5\n", "a b c", [("BP", "UK", "1"), ("Total", "FR", "5")]),
        ("a,b\nRome,1\nNew York,\n", "a b", [("Rome", "1"), ("New York", None)]),
        ("a,b\n1,5\n2,6\nTotal,11\n", "a b", [("1", "5"), ("2", "6")]),
        ("a,b\n1,x\n2,y\n3,Total\n", "a b", [("1", "x"), ("2", "y"), ("3", "Total")]),
        ("a,b\n1,33\n2,41\n3,55\n,129\n", "a b", [("1", "33"), ("2", "41"), ("3", "55")]),
        ("a,b\n1,1\n2,2\n,3\n", "a b", [("1", "1"), ("2", "2"), (None, "3")]),
        ("a,b\n1,0\n2,1.25\n,1.25\n", "a b", [("1", "0.00"), ("2", "1.25"), (None, "1.25")]),
        ("a,b\n1,10\n2,20\n,30\n", "a b", [("1", "10"), ("2", "20"), (None, "30")]),
    ],
)
def test_no_data_row_is_lost_and_no_other_row_counted(read, content, names, rows):
    loaded = read(content)
    assert (loaded.names, loaded.rows) == (names.split(), rows)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "empty"),
        ("1,x\n2,y\n", "row 1 .* header"),
        ("a,b\nx,y,z\nu,v,w\n", "header"),
        ("a,b\nx,1\ny,2\nz,1,234.50\n", "row 4 .*'234.50'"),
        ("a,b\n" + "x,1\n" * 300 + 'y,"open\nz,2\n', "line 302 .*quote"),
        ('a,b\nx,1\ny,"open\nz,2\n', "line 3 .*quote"),
        ("a,b\n1,33\n2,44\n3,55\n,132\n", "row 5 .*'132'.* could be data .*footer"),
        ("a,b\n1,5\n2,6\nTotal,99\n", "Total .*footer"),
        ("a,b,c\nx,1,y\n# 5 screw,4,\n", "screw .*footer"),
        ("a,b\nx,1\ny,2\n# Exported March 11, 2026\n", "Exported .*footer"),
        ("a,b\nRome,1\nNew York\n", "New York.*footer"),
        (CLEAN + ",,3.75\n", "3.75.*footer"),
        (GERMAN + "Summe;;3,75\n", "Summe .*footer"),
        (CLEAN + "Total,,9.99\n", "Total .*footer"),
        (CLEAN + "Total (net),,9.99\n", "Total .*footer"),
        (CLEAN + "Total,,\n", "'Total'.*footer"),
        (CLEAN + "Total,,3.75\nAverage,,1.88\n", "could be data .*footer"),
        (CLEAN.encode("utf-16-le"), "encoding"),
        ("a" + ",a" * 2000, "limit is 2,000"),
        ("a,b\n1," + "x" * 2_100_000, "2,000,000"),
    ],
    ids=lambda each: repr(each)[:40],
)
def test_a_refusal_names_the_file_and_the_cause(read, content, says):
    with pytest.raises(DvkitError, match=f"export.csv.*{says}"):
        read(content)


def test_options_overrule_what_would_be_found(read):
    assert read("1,x\n2,y\n", header=0).names == ["column_1", "column_2"]
    assert read("x,y,z\n\n" + CLEAN, header=3).rows == ROWS
    assert read(CLEAN + "Total,,9.99\n\n", footer=1).rows == ROWS
    assert len(read(CLEAN + "Total,,3.75\n", footer=0).rows) == 3
    assert read(CLEAN.replace(",", "~"), separator="~").rows == ROWS
    assert read("a,b\n1,Юг\n".encode("cp1251"), encoding="cp1251").values == ["Юг"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["é", "x 1 € 2 € 3 €", "£5 €3 José", "Straße", "Œuvre \u2013 ½"])
def test_short_western_text_keeps_its_letters(read, word, encoding):
    assert read(f"a,b\n1,{word}\n".encode(encoding)).values == [word]


@pytest.mark.parametrize("separator", [";", "\x1f"])
@pytest.mark.parametrize(
    "names",
    [
        "à livrer|livrée|à facturer",
        "Carte à puce|è pagato",
        "Guðný",
        "Viña|Røros|Kraków",
        "Muñoz|Søren|Åsa|Crème brûlée|São Paulo|3 m³",
        "x £5|x 12,50\u00a0€|x 20°C",
        "001aBcDeFgHiJkLmNoPq|a0Bx?#$%&*+=~^|José",
    ],
)
def test_western_text_is_never_taken_for_another_encoding(read, names, separator):
    names = names.split("|") * 10
    text = "".join([f"id{separator}name\n", *(f"1{separator}{name}\n" for name in names)])
    assert read(text.encode("cp1252"), separator=separator).values == names


SPARSE = "item,sales,returns,fees\na,1201,0,0\nb,3407,17,0\nc,2211,0,5\nd,1003,0,0\n"


def budget(*figures):
    return "dept,budget\n" + "".join(f"d{at},{figure}\n" for at, figure in enumerate(figures))


@pytest.mark.parametrize(
    ("data", "ending"),
    [
        (SPARSE, "Total March,7822,17,5"),
        (SPARSE, ",7822,17,5"),
        (budget(0, 1253, 0, 3121, *[0] * 26), ",4374"),
        (budget(*range(1000, 25000, 1000)), ",300000"),
        (budget("10.50", "20.25", "29.25"), ",60.00"),
        (budget(*[2] * 10), ",20"),
        ("name,amount,city\na,1,x\nb,2,y\n", "# rows,2"),
        *((budget("10.50", "20.25", "1.10"), f"{label},31.85") for label in ("All", "Overall Result")),
        (budget(1, 2), "\nMy report\nGenerated By: a user\nAcme"),
        (budget(1, 2), "Page 1 sur 2"),
        (budget(1, 2), "Page 1 - Confidential"),
    ],
    ids=lambda each: each[-24:],
)
def test_a_total_or_a_note_changes_nothing(read, data, ending):
    assert read(f"{data}{ending}\n").rows == read(data, footer=0).rows


@pytest.mark.parametrize(
    ("data", "ending"),
    [
        ("region,rep,sales\nN,a,0\nS,b,120\nW,c,0\n", "Total sales,,120"),
        ("name,amount,city\na,1,x\nb,2,y\n", "© Acme Inc, 2026"),
        (budget(30000, 45000, 45000), ",120000"),
        *(("item,n,note\na,1,x\nb,2,y\n", f"{name},40,") for name in ("* Offer: 2 for 1", "# screw")),
    ],
    ids=lambda each: each[-24:],
)
def test_a_last_row_that_may_well_be_data_is_not_dropped_unasked(read, data, ending):
    with pytest.raises(DvkitError, match="could be data"):
        read(f"{data}{ending}\n")
    assert len(read(f"{data}{ending}\n", footer=0).rows) == data.count("\n")


def test_western_quotes_and_dashes_are_not_taken_for_japanese(read):
    words = "“A”–“B” café —————— «IRMÃ»"  # noqa: RUF001
    assert read(f"id,name\n1,{words}\n".encode("cp1252")).values == [words]


def test_a_firm_called_total_stays_though_one_row_adds_up_by_chance(read):
    assert len(read("firm,litres\nShell,50\nTotal,50\nBP,1\nTotal,7\nBP,2\nTotal,9\n").rows) == 6


def test_a_label_far_to_the_right(read):
    assert read("a,b,c,d,e,f\nx,x,x,x,x,1\ny,y,y,y,y,2\n,,,,Total:,3\n").values == ["1", "2"]


def test_gzip(read):
    packed = gzip.compress(CLEAN.encode())
    assert read(packed, "a.csv.gz").rows == ROWS
    with pytest.raises(DvkitError, match="gzip"):
        read(packed[:-9], "a.csv.gz")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("item,new,n\nPen,,2\nInk,,3\nPad,*,5\n", 3),
        ("name,n\nCrest,1\nAim,1\nColgate Total,2\nOral-B,5\n", 4),
        ("name,n\na,0\nb,50\nTotal Wine,50\n", 3),
        ("stars,n\n*,5\n**,10\n***,15\n", 3),
        ("Sales by region,,\n,,\n,2024,2025\nNorth,10,20\nSouth,30,45\n", 2),
        ("Sales by region,,\n,2024,2025\nNorth,10,20\nSouth,30,45\n", 2),
    ],
)
def test_stars_and_years_may_be_data_and_headings(read, text, rows):
    assert len(read(text).rows) == rows


def test_starred_subtotals(read):
    assert read("item;n\na;1.234,50\nb;20,00\n*;1.254,50\nc;5,00\n*;5,00\n**;1.259,50\n").values == [
        "1234.50",
        "20.00",
        "5.00",
    ]


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("Region,Sales,,Cost,\n,2025,2026,2025,2026\nNorth,10,20,5,6\nSouth,30,40,7,8\n", "rows 1 and 2"),
        ("Exported by,a user\nReport,Sales\n\nname,amount\na,5\nb,6\n", "row 1 or 4"),
    ],
)
def test_rows_that_could_be_either_are_asked_about(read, text, asked):
    with pytest.raises(DvkitError, match=asked):
        read(text)
