"""A file whose transfer stopped in the middle of a row."""

import pytest

from dvkit.errors import DvkitError

WHOLE = "id,day,city,amount\n1,18/11/2026,Köln,£9.40\n2,18/11/2026,Zürich,£4.90\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_cut_before_the_last_cell_is_named(read, encoding):
    content = f'{WHOLE}31,18/11/2026,"Köln, Süd"'.encode(encoding)
    for end in range(len(WHOLE.encode(encoding)) + 1, len(content) + 1):
        with pytest.raises(DvkitError, match=r"export\.csv: it seems to be cut off"):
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


def test_other_files_give_away_a_cut_in_the_last_cell(read_path, tmp_path):
    for day in range(6):
        (tmp_path / f"{day}.csv").write_text(WHOLE[:-3] if day == 5 else WHOLE, "utf-8")
    with pytest.raises(DvkitError, match=r"5\.csv: it seems to be cut off: unlike those of the 5 other"):
        read_path(tmp_path / "*.csv")
    for day in range(6):
        (tmp_path / f"{day}.csv").write_text(WHOLE[:-1], "utf-8")
    assert len(read_path(tmp_path / "*.csv").rows) == 12
