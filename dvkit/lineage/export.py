"""A lineage for other tools. Nodes go by number, so that a name is never more than a label."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dvkit.lineage.graph import Lineage
from dvkit.views.lineage import status_words
from dvkit.views.style import STATUS_COLOURS

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def mermaid(lineage: Lineage) -> str:
    ids = {name: f"t{n}" for n, name in enumerate(lineage.tables)}
    lines = ["flowchart LR"]
    for name, node in lineage.tables.items():
        label = re.sub(r"[^\w .]|\b_|_\b", lambda found: f"#{ord(found[0])};", name)
        lines.append(
            f'{ids[name]}["{label}<br>{status_words(node)}"]' + f":::{node.status}" * bool(node.status)
        )
    lines += [
        f"{ids[a]} {'-->' if link.flows else '-.->'} {ids[b]}" for (a, b), link in lineage.links.items()
    ]
    lines += [f"classDef {status} fill:{colour},color:#fff" for status, colour in STATUS_COLOURS.items()]
    return "\n    ".join(lines) + "\n"


def graphml(lineage: Lineage) -> str:
    ids = {name: f"t{n}" for n, name in enumerate(lineage.tables)}
    root = Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    for key, owner in {"label": "node", "status": "node", "origin": "edge", "kind": "edge"}.items():
        SubElement(root, "key", {"id": key, "for": owner, "attr.name": key, "attr.type": "string"})
    graph = SubElement(root, "graph", edgedefault="directed")
    for name, node in lineage.tables.items():
        _describe(SubElement(graph, "node", id=ids[name]), label=name, status=status_words(node))
    for (a, b), link in lineage.links.items():
        edge = SubElement(graph, "edge", source=ids[a], target=ids[b])
        _describe(edge, origin=link.origin, kind="flow" if link.flows else "reference")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _describe(element: Element, **data: str) -> None:
    for key, text in data.items():
        SubElement(element, "data", key=key).text = _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text)
