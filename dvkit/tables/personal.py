"""Guesses which columns hold personal or secret values, from their names and the form of their values.

It errs on the side of caution. Names are mostly English, while forms hold in any language.
"""

import re
from collections.abc import Callable, Collection
from decimal import Decimal

from dvkit.engines.column import Column
from dvkit.tables.name_words import ends_with, entity_name, has_word, is_key_like

EMAIL = r"[^@ ]+@[^@ ]+[.][^@ ]+"
_PEOPLE = (
    "customer|client|user|person|salesperson|employee|staff|member|patient|student|contact|owner|manager|agent|"
    "author|buyer|seller|driver|doctor|guest|passenger|recipient|sender|holder|assignee|rep|kunde|subscriber|"
    "cashier|nurse|teacher|technician|approver|reviewer"
)
_ALWAYS_PERSONAL = (
    "ssn|social security|passport|(national|tax|insurance) (id|number|no)|iban|pass ?word|passwd|pwd|secret|"
    "token|api key|(card|account|licen[cs]e) (number|num|no)|cvv|pin|(post|postal|zip) ?code|"
    r"\w*phone (number|num|no)|approval code"
)
_PERSONAL_UNLESS_A_KEY = (
    r"e ?mail\w*|mail|\w*phone|mobile|telefon|tel|fax|(sur|fore|vor|nach|f|l)name|"
    "(first|last|middle|full|given|family|maiden|nick|user) ?name|"
    r"login|\w*birth\w*|dob|born|geburt\w*|street|strasse|address|addr|zip|plz|ip|"
    "salary|wage|income|gender|sex|ethnicity|race|religion|diagnosis|marital|latitude|longitude|lat|lon|lng|"
    "credit card"
)
_THINGS = "product|item|article|store|shop|category|subcategory|city|country|region|department|brand|type"

_PERSONAL_FORMS = {
    "mail address": EMAIL,
    "IBAN": r"[A-Z]{2}\d\d( ?[A-Z\d]){11,30}",
    "IP address": r"(\d{1,3}\.){3}\d{1,3}",
    "card number": r"[2-6]\d{3}([ .-]\d{4,6}){2,3}([ .-]\d{1,3})?|[3-6]\d{15}",
    "masked card number": r"[\d*xX]{4}([ -]?[\d*xX]{2}){0,2}([ -]?[*xX]){4,10}[ -]?\d{4}",
}
_PERSONAL_FORM = re.compile("|".join(f"(?:{form})" for form in _PERSONAL_FORMS.values()))
_PHONE_CHARACTERS = re.compile(r"\+?[\d ()./-]+")
# A country prefix or a trunk prefix. More zeros than that are padding.
_DIALLING_PREFIX = re.compile(r"\(?(\+|00?)[1-9]")
_YEAR_FIRST = re.compile(r"(19|20)\d\d\D")
PHONE_DIGITS = range(9, 16)
CARD_DIGITS = range(14, 20)

# A column of mixed contact details, or of notes, holds such values only here and there.
MIN_SHARE_OF_PERSONAL_FORMS = 0.1
# One in ten of any numbers has the right check digit by chance.
MIN_SHARE_OF_CHECK_DIGITS = 0.5


def is_personal(table: str, column: Column, values: Collection[object]) -> bool:
    """Whether the column is likely to be personal, by its name or by some of its distinct values."""
    if column.kind == "boolean":
        return False
    if _has_personal_name(column.name):
        return True
    if _share(_is_card_number, values) > MIN_SHARE_OF_CHECK_DIGITS:
        return True
    if column.kind != "text":
        return False
    texts = [value.strip() for value in values if isinstance(value, str)]
    if _share(_has_personal_form, texts) > MIN_SHARE_OF_PERSONAL_FORMS:
        return True
    return _holds_names_of_people(table, column.name, texts)


def _has_personal_name(name: str) -> bool:
    if has_word(name, _ALWAYS_PERSONAL):
        return True
    return has_word(name, _PERSONAL_UNLESS_A_KEY) and not ends_with(name, "id|key|sk|type|count")


def _holds_names_of_people(table: str, name: str, texts: Collection[str]) -> bool:
    if ends_with(name, f"({_PEOPLE})( ?name)?|by"):
        return True
    if not ends_with(name, "name"):
        return False
    if has_word(entity_name(table), _PEOPLE):
        return True
    names_things = has_word(name, _THINGS) or has_word(entity_name(table), _THINGS) or is_key_like(name)
    return not names_things and _share(_is_like_a_full_name, texts) > 0.5


def _share(test: Callable[[str], bool], values: Collection[object]) -> float:
    """The share of the values that pass the test, as text. Whole numbers are written without a fraction."""
    texts = [f"{value:.0f}" if isinstance(value, float | Decimal) else str(value) for value in values]
    return sum(map(test, texts)) / len(texts) if texts else 0


def _has_personal_form(text: str) -> bool:
    return bool(_PERSONAL_FORM.fullmatch(text)) or _is_phone_number(text)


def _is_phone_number(text: str) -> bool:
    """Enough digits, after a dialling prefix or in at least three groups."""
    if not _PHONE_CHARACTERS.fullmatch(text) or _YEAR_FIRST.match(text):
        return False
    groups = re.findall(r"\d+", text)
    if sum(map(len, groups)) not in PHONE_DIGITS:
        return False
    return bool(_DIALLING_PREFIX.match(text)) or len(groups) >= 3


def _is_card_number(text: str) -> bool:
    """Whether it has the length and first digit of a payment card, and passes the Luhn check."""
    digits = text.strip()
    if len(digits) not in CARD_DIGITS or not re.fullmatch("[2-6][0-9]+", digits):
        return False
    total = 0
    for place, digit in enumerate(map(int, reversed(digits))):
        weighted = 2 * digit if place % 2 else digit
        total += weighted // 10 + weighted % 10
    return total % 10 == 0


def _is_like_a_full_name(text: str) -> bool:
    """Two or three capitalised words."""
    return text.istitle() and bool(re.fullmatch(r"[^\s\d]+( [^\s\d]+){1,2}", text))
