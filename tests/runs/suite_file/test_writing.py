from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

from dvkit.runs.suite_file.document import Document
from dvkit.runs.suite_file.writing import dump


@given(st.text(max_size=20).filter(lambda key: key != "<<"), st.text(max_size=20), st.booleans())
@example("${KEY}", "a\x85b\n${VALUE}", True)
def test_any_text_reads_back_the_same(key, value, one_line):
    written = dump({key: value}, one_line)
    assert Document.read(Path("dvkit.yml"), written.encode()).data == {key: value}
    assert not one_line or written.count("\n") == 1
