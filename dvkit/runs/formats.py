"""Serializes results as JSON and as JUnit XML."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    # Saved reports are written with `to_json`, which must not load the checks.
    from dvkit.runs.result import Result

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# The JUnit element for each status. A status without one counts as a success.
_JUNIT_ELEMENTS = {"error": "error", "fail": "failure", "pending": "skipped", "skip": "skipped"}
_STRICT_JUNIT_ELEMENTS = _JUNIT_ELEMENTS | {"warn": "failure", "pending": "failure", "skip": "failure"}
_ENCODER = json.JSONEncoder(default=lambda other: other.hex() if isinstance(other, bytes) else str(other))


def to_json(value: Any) -> str:
    """Strict JSON: decimals exactly, as numbers, which the json module cannot do; infinities as text."""
    return "".join(json_pieces(value))


def json_pieces(value: Any) -> Iterator[str]:
    """The same JSON in small pieces. A run's can be huge, since each result repeats its shared SQL."""
    if isinstance(value, Mapping):
        yield "{"
        for position, (key, each) in enumerate(value.items()):
            if position:
                yield ", "
            yield f"{json.dumps(str(key))}: "
            yield from json_pieces(each)
        yield "}"
    elif isinstance(value, list | tuple):
        yield "["
        for position, each in enumerate(value):
            if position:
                yield ", "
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
    return _ENCODER.encode(value)


def to_junit(suite_name: str, results: Sequence["Result"], seconds: float, strict: bool) -> str:
    """One test case for each result. With `strict`, anything but a pass is a failure."""
    from xml.etree import ElementTree

    element_of = _STRICT_JUNIT_ELEMENTS if strict else _JUNIT_ELEMENTS
    elements = [element_of.get(result.status) for result in results]
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=suite_name,
        tests=str(len(results)),
        time=f"{seconds:.3f}",
        errors=str(elements.count("error")),
        failures=str(elements.count("failure")),
        skipped=str(elements.count("skipped")),
    )
    for result, element in zip(results, elements, strict=True):
        classname = ".".join(filter(None, [suite_name, result.table]))
        case = ElementTree.SubElement(
            suite, "testcase", name=result.name, classname=classname, time=f"{result.seconds:.3f}"
        )
        if element:
            body = ElementTree.SubElement(case, element, message=result.message)
        else:
            body = ElementTree.SubElement(case, "system-out")
        body.text = repr(result)
    ElementTree.indent(root)
    xml = '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode")
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", xml)
