"""The lineage page."""

from dvkit.lineage.graph import Lineage, Node, TableLink


def test_an_empty_list_of_the_coverage_is_no_fold():
    tables = {"raw": Node(), "mart": Node(checks={"rows"})}
    html = Lineage("shop", tables, {("raw", "mart"): TableLink("load")}).to_html()
    assert "<summary>Tables that no check touches: 1</summary>" in html
    assert "Tables that no step uses: none" in html and ": 0</summary>" not in html
