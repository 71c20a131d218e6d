"""Which columns are likely to hold personal or secret values. It errs on the side of caution."""

import re
from collections.abc import Collection

from dvkit.engines.column import Column
from dvkit.suggest.names import ends_with, is_key_like, says, thing

EMAIL = r"[^@ ]+@[^@ ]+[.][^@ ]+"
PEOPLE = (
    "customer|client|user|person|salesperson|employee|staff|member|patient|student|contact|owner|manager|agent|"
    "author|buyer|seller|driver|doctor|guest|passenger|recipient|sender|holder|assignee|rep|kunde|subscriber|"
    "cashier|nurse|teacher|technician|approver|reviewer"
)
_ALWAYS = (
    "ssn|social security|passport|(national|tax|insurance) (id|number|no)|iban|pass ?word|passwd|pwd|secret|"
    "token|api key|(card|account|licen[cs]e) (number|num|no)|cvv|pin|(post|postal|zip) ?code|"
    r"\w*phone (number|num|no)|approval code"
)
_UNLESS_A_KEY = (
    r"e ?mail\w*|mail|\w*phone|mobile|telefon|tel|fax|(sur|fore|vor|nach|f|l)name|"
    "(first|last|middle|full|given|family|maiden|nick|user) ?name|"
    r"login|\w*birth\w*|dob|born|geburt\w*|street|strasse|address|addr|zip|plz|ip|"
    "salary|wage|income|gender|sex|ethnicity|race|religion|diagnosis|marital|latitude|longitude|lat|lon|lng|"
    "credit card"
)
_THINGS = "product|item|article|store|shop|category|subcategory|city|country|region|department|brand|type"
_VALUES = re.compile(
    rf"{EMAIL}|\+\d[\d ()./-]{{7,}}|\(?\d{{3}}\)?[ .-]\d{{3}}[ .-]\d{{4}}|\d{{3}}-\d\d-\d{{4}}|"
    r"[A-Z]{2}\d\d( ?[A-Z\d]){11,30}|(\d{1,3}\.){3}\d{1,3}|[3-6]\d{3}([ -]?\d{4}){3}"
)
SHARE_THAT_TELLS = 0.1


def is_personal(table: str, column: Column, values: Collection[object]) -> bool:
    """By its name, or by some of its distinct values."""
    name = column.name
    if column.kind == "boolean":
        return False
    if says(name, _ALWAYS) or (says(name, _UNLESS_A_KEY) and not ends_with(name, "id|key|sk|type|count")):
        return True
    if column.kind != "text":
        return False
    texts = [value for value in values if isinstance(value, str)]
    if ends_with(name, f"({PEOPLE})( ?name)?|by") or (ends_with(name, "name") and says(thing(table), PEOPLE)):
        return True
    if sum(bool(_VALUES.fullmatch(text)) for text in texts) > SHARE_THAT_TELLS * len(texts):
        return True
    of_things = says(name, _THINGS) or says(thing(table), _THINGS) or is_key_like(name)
    return ends_with(name, "name") and not of_things and _read_like_names(texts)


def _read_like_names(texts: Collection[str]) -> bool:
    """Whether most are two or three capitalised words, as people's names are."""
    named = [text for text in texts if text.istitle() and re.fullmatch(r"[^\s\d]+( [^\s\d]+){1,2}", text)]
    return 2 * len(named) > len(texts)
