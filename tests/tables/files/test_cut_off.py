"""A file whose transfer stopped in the middle of a row."""

import pytest

from dvkit.errors import DvkitError

WHOLE = "id,day,city,amount\n1,18/11/2026,Köln,£9.40\n2,18/11/2026,Zürich,£4.90\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_cut_before_the_last_cell_is_named(read, encoding):
    content = f'{WHOLE}31,18/11/2026,"Köln, Süd"'.encode(encoding)
    for end in range(len(WHOLE.encode(encoding)) + 1, len(content) + 1):
        with pytest.raises(DvkitError, match=r"export\.csv: it .*cut off"):
            read(content[:end])


def test_a_cut_after_a_cell_of_several_lines_is_named(read):
    with pytest.raises(DvkitError, match="cut off"):
        read(f'{WHOLE}3,18/11/2026,"a\nb, c, d, e"')


@pytest.mark.parametrize(
    ("ending", "rows"),
    [
        ("3,18/11/2026,Ulm,£1.00", 3),
        ("3,18/11/2026,Ulm,", 3),
        ('3,18/11/2026,"Ulm\nSüd",£1.00', 3),
        ("3,18/11/2026,Ulm\n", 3),
        ("3,18/11/2026,Ulm\n4,18/11/2026,Ulm", 4),
        ("Source: the till", 2),
        ("  ", 2),
    ],
)
def test_a_whole_file_needs_no_last_line_end(read, ending, rows):
    assert len(read(WHOLE + ending).rows) == rows


def test_a_short_trailer_can_be_declared(read):
    assert len(read(f"{WHOLE}EOF", footer=1).rows) == 2


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("id,name,amount,\n1,a,2.5,\n2,b,3.5,\n3,c,4.5", 3),
        ("id,name,amount,note\n1,a,2.5", 1),
        ("id,name,amount,note\n" + "1,a,2.5,x\n" * 300 + "2,b,3.5\n3,c,4.5,x\n4,d,5.5", 303),
    ],
    ids=["nameless column", "only row", "one other short row"],
)
def test_a_short_last_row_that_is_not_odd_is_data(read, content, rows):
    assert len(read(content).rows) == rows


def test_a_short_last_row_can_be_declared_whole(read):
    assert len(read(f"{WHOLE}3,18/11/2026,Ulm", footer=0).rows) == 3


def test_one_file_of_many_may_lack_its_last_line_end(read_path, tmp_path):
    for day in range(7):
        (tmp_path / f"{day}.csv").write_text(WHOLE[:-1] if day == 5 else WHOLE, "utf-8")
    assert len(read_path(tmp_path / "*.csv").rows) == 14
