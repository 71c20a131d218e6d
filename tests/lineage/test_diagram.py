"""The lineage page."""

from dvkit.lineage.graph import Lineage, Node, TableLink


def test_an_empty_list_of_the_coverage_is_no_fold():
    tables = {"raw": Node(), "mart": Node(checks={"rows"})}
    html = Lineage("shop", tables, {("raw", "mart"): TableLink("load")}).to_html()
    assert "<summary>Tables that no check touches: 1</summary>" in html
    assert "Tables that no step uses: none" in html and ": 0</summary>" not in html


def test_a_reference_carries_neither_rows_nor_a_failure():
    tables = {"customers": Node(status="fail"), "orders": Node(status="pass"), "mail": Node(status="pass")}
    links = {("customers", "orders"): TableLink("key", flows=False), ("customers", "mail"): TableLink("load")}
    lineage = Lineage("shop", tables, links)
    lineage.mark_affected()
    assert (lineage.downstream("customers"), lineage.referring_to("customers")) == (["mail"], ["orders"])
    assert [name for name, node in tables.items() if node.affected_by] == ["mail"]
    assert "orders refers to customers" in repr(lineage) and "1 table affected" in lineage.to_html()
