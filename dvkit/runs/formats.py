"""A run as JSON and as JUnit XML."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dvkit.runs.run import Run

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_encode = json.JSONEncoder(
    default=lambda other: other.hex() if isinstance(other, bytes) else str(other)
).encode


def to_json(value: Any) -> str:
    """Strict JSON: decimals exactly, as numbers, which the json module cannot do; infinities as text."""
    return "".join(json_pieces(value))


def json_pieces(value: Any) -> Iterator[str]:
    """The same bit by bit. Each result repeats the SQL that it shares, so a whole run's can be huge."""
    if isinstance(value, Mapping):
        yield "{"
        for n, (key, each) in enumerate(value.items()):
            yield f"{', ' * bool(n)}{json.dumps(str(key))}: "
            yield from json_pieces(each)
        yield "}"
    elif isinstance(value, list | tuple):
        yield "["
        for n, each in enumerate(value):
            yield ", " * bool(n)
            yield from json_pieces(each)
        yield "]"
    else:
        yield _scalar(value)


def _scalar(value: Any) -> str:
    if isinstance(value, float | Decimal) and not math.isfinite(value):
        return json.dumps(str(Decimal(value)))
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, date):
        return json.dumps(value.isoformat())
    return _encode(value)


def to_junit(run: "Run", strict: bool) -> str:
    from xml.etree import ElementTree

    lenient = {"error": "error", "fail": "failure", "pending": "skipped", "skip": "skipped"}
    elements = lenient | dict.fromkeys(["warn", "pending", "skip"], "failure") if strict else lenient
    outcomes = [elements.get(result.status) for result in run]
    counts = {"errors": "error", "failures": "failure", "skipped": "skipped"}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name=run.suite, tests=str(len(run)), time=f"{run.seconds:.3f}"
    )
    suite.attrib |= {total: str(outcomes.count(element)) for total, element in counts.items()}
    for result, outcome in zip(run, outcomes, strict=True):
        place = ".".join(filter(None, [run.suite, result.table]))
        case = ElementTree.SubElement(
            suite, "testcase", name=result.name, classname=place, time=f"{result.seconds:.3f}"
        )
        said = ElementTree.SubElement(
            case, outcome or "system-out", {"message": result.message} if outcome else {}
        )
        said.text = repr(result)
    ElementTree.indent(root)
    return _NOT_XML.sub(
        "\N{REPLACEMENT CHARACTER}",
        '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode"),
    )
