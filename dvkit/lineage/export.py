"""Writes a lineage as Mermaid or GraphML. Nodes have numbers as ids, so a table's name is only a label."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dvkit.lineage.diagram import look_of, status_words
from dvkit.lineage.graph import Lineage
from dvkit.views.style import AFFECTED_COLOUR, STATUS_COLOURS

_COLOURS = STATUS_COLOURS | {"affected": AFFECTED_COLOUR}
# Mermaid reads punctuation as syntax, and an underscore at the edge of a word as emphasis.
_MERMAID_SYNTAX = re.compile(r"[^\w .]|\b_|_\b")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def mermaid(lineage: Lineage) -> str:
    ids = _node_ids(lineage)
    lines = ["flowchart LR"]
    for name, node in lineage.tables.items():
        label = _MERMAID_SYNTAX.sub(lambda found: f"#{ord(found[0])};", name)
        style = f":::{look_of(node)}" if look_of(node) else ""
        lines.append(f'{ids[name]}["{label}<br>{status_words(node)}"]{style}')
    for (upstream, downstream), link in lineage.links.items():
        arrow = "-->" if link.flows else "-.->"
        lines.append(f"{ids[upstream]} {arrow} {ids[downstream]}")
    lines += [f"classDef {status} fill:{colour},color:#fff" for status, colour in _COLOURS.items()]
    return "\n    ".join(lines) + "\n"


def graphml(lineage: Lineage) -> str:
    ids = _node_ids(lineage)
    root = Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    for key, owner in {"label": "node", "status": "node", "origin": "edge", "kind": "edge"}.items():
        SubElement(root, "key", {"id": key, "for": owner, "attr.name": key, "attr.type": "string"})
    graph = SubElement(root, "graph", edgedefault="directed")
    for name, node in lineage.tables.items():
        _add_data(SubElement(graph, "node", id=ids[name]), label=name, status=status_words(node))
    for (upstream, downstream), link in lineage.links.items():
        edge = SubElement(graph, "edge", source=ids[upstream], target=ids[downstream])
        _add_data(edge, origin=link.origin, kind="flow" if link.flows else "reference")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _node_ids(lineage: Lineage) -> dict[str, str]:
    return {name: f"t{number}" for number, name in enumerate(lineage.tables)}


def _add_data(element: Element, **data: str) -> None:
    for key, text in data.items():
        SubElement(element, "data", key=key).text = _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text)
