"""Which rows are left out of a file, in any language, and what the results say about them."""

import json
import random

import pandas as pd
import pytest

import dvkit as dv
from dvkit.errors import DvkitError

CITIES = "city,orders,amount\nOslo,12,340.50\nRome,7,120.25\nBern,31,980.00\n"
NUMBERED = "id,city,amount\n1,Oslo,340.50\n2,Rome,120.25\n3,Bern,980.00\n"
SECTIONS = (
    "area,shop,v\nN,a,120.5\nN,b,33.25\nN,Välisumma,153.75\nS,c,71\nS,d,18.4\nS,e,9\nS,Välisumma,98.4\n"
)
SHOPS = "shop,amount\n" + "".join(f"s{n},{1000.75 + 70 * n}\n" for n in range(30))
PIPES = 'id\ttitle\tv\n1\t"big pipe\t5\n2\tplain\t6\n3\tpipe 12"\t7\n4\tcap\t8\n'


def short(each):
    return repr(each)[-40:]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        *((f"{CITIES}{label},50,1440.75\n", 3) for label in ("Yhteensä", "合計", "Összesen")),
        (NUMBERED + "Toplam,,1440.75\n", 3),
        (NUMBERED + ",Celkem,1440.75\n", 3),
        (CITIES.replace("Oslo", "Alle,50,1440.75\nOslo"), 3),
        (SECTIONS, 5),
        (SECTIONS + "Kaikki,,252.15\n", 5),
        (CITIES + "Bron: CBS\n", 3),
        (CITIES + "\n(3 lignes)\n", 3),
        (CITIES + '\n"Note: a\nb",,\nand more,,\n', 3),
        (NUMBERED + "注\uff1a数据来源于统计局,,\n", 3),
        (CITIES + "-----,---,---\n", 3),
        (" id | name \n----+------\n  1 | a\n  2 | b\n(2 rows)\n\n", 2),
        ("id,v\n--,-\n1,2\n3,4\n\n(2 Zeilen betroffen)\n", 2),
        ("name\n----\nann\nbob\n\n(2 rows affected)\n", 2),
        ("Woche 10\ns;n\nNY;4\nNJ;2\n\nWoche 11\ns;n\nNY;5\nCT;1\n", 4),
        ("Week,10,\ns,n,m\nNY,4,1\nNJ,2,1\nWeek,11,\ns,n,m\nNY,5,1\nCT,1,1\n", 4),
        (CITIES + "CITY,Orders,AMOUNT\nGraz,5,61.75\n", 4),
        ("a,w,p\n,kg,zł\nx,1,2\ny,3,4\n", 2),
    ],
    ids=short,
)
def test_structure_or_arithmetic_leaves_a_row_out(read, content, rows):
    assert len(read(content).rows) == rows


@pytest.mark.parametrize(
    "content",
    [
        *(CITIES + row for row in ("Paris,,\n", "Total Care Ltd,3,5\n", "Source Inc,,\n", ",,5\n")),
        "item,remark,amount\nHardcover,new,5\nPaperback,used,6\nPrinted on demand,,7\n",
        "payee,amount\n4000,10\n4010,20\nTotal Care Ltd,70\n4020,5\n",
        NUMBERED + "4,,\n",
        NUMBERED + "4\n",
        CITIES + "Paris,,\nStudio 54,,\nGraz,5,61.75\n",
        "k,v\na,100\nb,200\nc,600\nd,300\n",
        "item,note,n\na,x,1\nb,y,2\nc,,3\n",
        "k,v\n" + "a,10\nb,20\nc,30\n" * 4,
        "k,v\na,19.99\nb,19.99\nc,39.98\n",
        "k,v\nin,100.37\nout,-100.37\nfee,55.12\ntip,55.12\n",
        "a,b\n-,-\nx,1\ny,2\n",
        "# of orders,city\n1,x\n2,y\n",
        "tag\nred\nblue\nred|blue\ngreen|red\n",
        "tag\na;b\nc\nd;e;f\ng\n",
    ],
    ids=short,
)
def test_a_row_that_only_resembles_a_total_or_a_note_is_data(read, content):
    assert len(read(content).rows) == content.count("\n") - 1


@pytest.mark.parametrize(
    ("content", "field", "value", "rows"),
    [
        ("r;b\nN;10\nZ;20\nW;30\nTotaal;60\n", "footer", 1, 3),
        ("r;b\nN;1.200,50 €\nZ;-30,20 €\nW;11,00 €\nRazem;1.181,30 €\n", "footer", 1, 3),
        ("k,v\nnet,100.37\ntax,19.07\ngross,119.44\n", "footer", 0, 3),
        ("k,note,v\na,x,31\nb,y,42\nJami,,73\n", "footer", 1, 2),
        (CITIES + "Summe,50,1440.76\n", "footer", 1, 3),
        (CITIES + "Summe,,1512.10\n", "footer", 1, 3),
        (SHOPS + "Yhteensä,91000.40\n", "footer", 1, 30),
        (SHOPS + "Yhteensä,49000.40\n", "footer", 1, 30),
        (CITIES + "Mittel,16.7,480.25\n", "footer", 1, 3),
        (SHOPS + "Keskiarvo,2015.75\n", "footer", 1, 30),
        *((NUMBERED + count, "footer", 1, 3) for count in ("3\n", "3,,\n", "7\n", ",Antal,3\n")),
        (CITIES + "5,,\n", "footer", 1, 3),
        ("shop,area,v\na,N,1.25\nb,S,80.5\nc,N,17.75\nAnzahl,,3\n", "footer", 1, 3),
        (CITIES + "Side 2 av 2,,\nGraz,5,61.75\n", "footer", 0, 5),
        (CITIES + "Bron: CBS,,\n", "footer", 1, 3),
        (CITIES + "TRAILER,3\n", "footer", 1, 3),
        (CITIES + "\nproduct,price,stock\nnail,3,4\n", "footer", 2, 3),
        (CITIES + "# page 2\nGraz,5,61.75\n", "footer", 0, 5),
        ("name\nSmith, J\nDoe, J\nRoe, K\n", "header", 1, 3),
        ("Report\nname,city\nAnn,Rome\nBob,Oslo\n", "header", 2, 2),
        ("name,w,p\nName,Gewicht,Preis\nx,1,2\ny,3,4\n", "header", 2, 2),
        (PIPES, "quoting", "none", 4),
        (PIPES, "quoting", "double", 2),
        (PIPES.replace("\t", ","), "quoting", "none", 4),
        ('id\tt\tu\n1\t"a\tx\n2\tb\ty"\n', "quoting", "none", 2),
        ('id,item\n1,"12\\" pipe"\n2,"cap"\n', "quoting", "backslash", 2),
    ],
    ids=short,
)
def test_where_a_row_could_be_either_the_error_asks_for_a_field(read, content, field, value, rows):
    with pytest.raises(DvkitError, match=f"Set {field}"):
        read(content)
    assert len(read(content, **{field: value}).rows) == rows


def test_backslashes_that_escape_nothing_are_kept(read):
    content = 'id,item\n1,"12\\" pipe"\n2,"c:\\dir"\n3,\\N\n4,"a\\\\"\n'
    assert read(content, quoting="backslash").values == ['12" pipe', "c:\\dir", None, "a\\"]


def test_a_dumps_null_marker_is_null_in_any_column(read):
    assert read("id\tcity\n1\t\\N\n\\N\t\\N\n").rows == [("1", None), (None, None)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_heading_may_hold_a_line_break(read, line_end):
    loaded = read(line_end.join(['id,"net\namount"', "1,20", "2,20", "3,0.5", ""]))
    assert (loaded.names, loaded.values) == (["id", "net amount"], ["20.0", "20.0", "0.5"])


@pytest.mark.parametrize("section", [20, 700, 2100])
@pytest.mark.parametrize("grand_total", [False, True])
def test_a_long_file_loses_its_totals_and_nothing_else(read, section, grand_total):
    amounts = random.Random(1).choices(range(100, 99_999), k=2100)
    lines = ["shop,amount"]
    for start in range(0, len(amounts), section):
        some = amounts[start : start + section]
        lines += [f"s{index % 7},{amount}" for index, amount in enumerate(some)]
        lines.append(f"Delsumma,{sum(some)}")
    if grand_total:
        lines.append(f"Alles,{sum(amounts)}")
    assert read("\n".join(lines)).values == list(map(str, amounts))


@pytest.mark.parametrize("summary", ["mean", "count", "stale total"])
def test_a_long_file_that_ends_in_a_summary_is_asked_about(read, summary):
    amounts = random.Random(2).choices(range(100, 99_999), k=3000)
    data = "shop,kind,amount\n" + "".join(f"s{n},a,{amount}\n" for n, amount in enumerate(amounts))
    figure = {"mean": f"{sum(amounts) / 3000:.2f}", "count": 3000, "stale total": sum(amounts[:2500])}
    with pytest.raises(DvkitError, match="Set footer"):
        read(f"{data}Ogółem,,{figure[summary]}\n")
    assert len(read(f"{data}Ogółem,,5021\n").rows) == 3001


def clean_file(rng):
    """A few records with everyday figures, of which the last may be sparse."""
    figure = rng.choice(
        [
            lambda index: index + 1,
            lambda index: 10 * (index % 3 + 1),
            lambda index: rng.randint(0, 5),
            lambda index: rng.randint(-9, 9),
            lambda index: rng.randint(1, 5000),
            lambda index: f"{rng.lognormvariate(3, 1):.2f}",
        ]
    )
    makers = {
        "id": lambda index: index + 1,
        "name": lambda index: (
            rng.choice(["Ann", "Total Care", "Source", "New York", "Summe", "Page"]) + "x" * index
        ),
        "day": lambda index: f"2026-03-{index % 28 + 1:02}",
        "region": lambda index: rng.choice(["north", "south"]),
    }
    columns = {name: makers[name] for name in rng.sample(list(makers), rng.randint(1, 4))} | {"v": figure}
    rows = [
        [str(make(index)) for make in columns.values()] for index in range(rng.choice([3, 3, 4, 5, 8, 30]))
    ]
    if rng.random() < 0.5:
        rows[-1][rng.randrange(len(columns))] = ""
    return "".join(",".join(row) + "\n" for row in [list(columns), *rows])


def test_clean_files_are_neither_refused_nor_shortened(read):
    rng = random.Random(2026)
    for _ in range(120):
        content = clean_file(rng)
        assert len(read(content).rows) == content.count("\n") - 1, content


def test_the_result_names_the_encoding_and_each_row_left_out(tmp_path):
    path = tmp_path / "sales.csv"
    path.write_text(f"Umsätze März\n\n{CITIES}\nSumme,50,1440.75\n", "cp1252")
    result = dv.RowCount(table=dv.table(path)).run()
    assert result.value == 3
    assert result.message.endswith(
        "sales.csv was read as cp1252, without row 1 (above the header: 'Umsätze März') "
        "and row 8 (a total: 'Summe | 50 | 1440.75')"
    )
    (file,) = result.to_dict()["details"]["files_read"]
    assert [row["row"] for row in file["left_out"]] == [1, 8]
    assert "Summe | 50" in result._repr_mimebundle_()["text/html"]


def test_a_clean_file_adds_nothing_to_the_result(tmp_path):
    (tmp_path / "sales.csv").write_text(CITIES)
    result = dv.RowCount(table=dv.table(tmp_path / "sales.csv")).run()
    assert "files_read" not in result.details
    assert "was read" not in result.message


@pytest.mark.parametrize(("total", "says"), [("1440.75", "row 5 (a total)"), ("1440.76", "Set footer")])
def test_a_row_left_out_of_a_sensitive_table_is_named_by_its_number_alone(tmp_path, total, says):
    (tmp_path / "pay.csv").write_text(f"{CITIES}Summe,50,{total}\n")
    result = dv.RowCount(table=dv.table(tmp_path / "pay.csv", sensitive=["amount"])).run()
    assert says in result.message
    assert total not in json.dumps(result.to_dict(), default=str)


def test_a_folder_adds_a_column_but_replaces_none(read_path, tmp_path):
    folder = tmp_path / "Region=EU" / "year=2026"
    folder.mkdir(parents=True)
    pd.DataFrame({"region": ["DE", "FR"]}).to_parquet(folder / "a.parquet")
    loaded = read_path(tmp_path / "**" / "*.parquet")
    assert (loaded.rows, loaded.types) == ([("DE", "2026"), ("FR", "2026")], ["VARCHAR", "BIGINT"])


@pytest.mark.parametrize(
    ("log", "says"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")]
)
@pytest.mark.parametrize("source", ["**/*.parquet", "t/data/*.parquet", "t/data/a.parquet"])
def test_the_files_of_a_delta_or_iceberg_table_are_refused(read_path, tmp_path, log, says, source):
    for name in (log, "data/a.parquet"):
        (tmp_path / "t" / name).parent.mkdir(parents=True)
        (tmp_path / "t" / name).touch()
    with pytest.raises(DvkitError, match=says):
        read_path(tmp_path / source)
