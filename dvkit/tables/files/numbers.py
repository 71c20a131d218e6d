"""Numbers as people write them. The patterns serve both Python and DuckDB."""

from dvkit.tables.files.names import literal

SPACE = "[ \t\u00a0\u202f\u2009]"
CURRENCY = "(?:(?:US|[ACR])?[$]|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|zł|Kč|kr)"
# The currencies that a sign may stand for. Any other sign is a code itself.
CURRENCY_CODES = {
    "$": {"USD", "AUD", "CAD"},
    "US$": {"USD"},
    "A$": {"AUD"},
    "C$": {"CAD"},
    "€": {"EUR"},
    "£": {"GBP"},
    "¥": {"JPY", "CNY"},
    "₹": {"INR"},
    "zł": {"PLN"},
    "kr": {"SEK", "NOK", "DKK"},
}
MINUS = "[-\u2212\u2013]"
_GAP = "[ \u00a0\u202f\u2009'\u2019]"
_WHOLE = f"(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:{_GAP}[0-9]{{3}})+)"


def _dressed(digits: str) -> str:
    """The digits with a sign, a currency or a percent sign, in any usual place."""
    sign, unit = f"(?:{MINUS}|[+])", f"(?:{CURRENCY}{SPACE}*)?"
    after = f"(?:{SPACE}*(?:{CURRENCY}|%))?"
    return (
        f"{unit}(?:(?:{sign}{SPACE}*{unit})?(?:{digits})|(?:{digits}){MINUS}"
        f"|[(]{unit}(?:{digits}){after}[)]){after}"
    )


def _with_mark(mark: str, thousands: str) -> str:
    # Groups of two are the Indian lakh and crore.
    lakhs = "|(?:,[0-9]{2})*" if thousands == "," else ""
    grouped = f"[1-9][0-9]{{0,2}}(?:(?:[{thousands}][0-9]{{3}})*{lakhs})[{thousands}][0-9]{{3}}"
    # An amount of fixed width. With fewer digits it is more often a code, as the tariff number 0101.21 is.
    padded = "0[0-9]{4,}"
    return _dressed(f"(?:{_WHOLE}|{grouped}|{padded})?[{mark}][0-9]+|{grouped}")


# The first that matches counts.
KINDS = {
    "code": "0[0-9]+|[+][0-9][0-9 ]{7,}",
    "whole": _dressed(_WHOLE),
    "either": _dressed("[1-9][0-9]{0,2}[.,][0-9]{3}"),
    ".": _with_mark(".", ","),
    ",": _with_mark(",", "."),
    # 12E345 is more often a product code than a number.
    "scientific": "[-+]?(?:(?:[0-9]*[.,][0-9]+[eE][-+]?|[0-9]+(?:e[-+]?|E[-+]))[0-9]{1,3}|[iI]nf(?:inity)?)",
}
NUMBER = "|".join(f"(?:{pattern})" for pattern in KINDS.values())
# Accountants' formats write nothing as a dash, with or without the currency.
_DASH = f"(?:{CURRENCY} *)?[-\u2013\u2014](?: *{CURRENCY})?"
MISSING = rf"(?i:|#?n/?a|n\.a\.|null|\(null\)|none|nan|nat|<na>|\\N|[.?]|--)|{_DASH}"


def plain(cell: str, mark: str) -> str:
    """SQL for a written number as bare digits, with a minus and a point where due."""
    sign = f"CASE WHEN regexp_matches({cell}, {literal(MINUS + '|[(]')}) THEN '-' ELSE '' END"
    return f"({sign} || replace(regexp_replace({cell}, '[^0-9{mark}]+', '', 'g'), ',', '.'))"
