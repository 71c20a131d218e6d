"""Numbers as people write them, and the SQL that turns a column of them into exact ones.

The patterns serve both Python and DuckDB. `number_sql` settles a column's decimal mark, unit and type.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from dvkit.tables.files.names import literal

if TYPE_CHECKING:
    from dvkit.tables.files.columns import TextColumn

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


def _with_sign_and_unit(digits: str) -> str:
    """The digits with a sign, a currency or a percent sign, in any usual place."""
    sign = f"(?:{MINUS}|[+])"
    unit = f"(?:{CURRENCY}{SPACE}*)?"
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
    return _with_sign_and_unit(f"(?:{_WHOLE}|{grouped}|{padded})?[{mark}][0-9]+|{grouped}")


# The first that matches counts.
KINDS = {
    "code": "0[0-9]+|[+][0-9][0-9 ]{7,}",
    "whole": _with_sign_and_unit(_WHOLE),
    "either": _with_sign_and_unit("[1-9][0-9]{0,2}[.,][0-9]{3}"),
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


WHOLE = {"bare whole", "whole"}
NUMBERS = {*WHOLE, "bare .", "bare ,", "either", ".", ",", "scientific"}
BIGINT_DIGITS = 18
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
IP_ADDRESS = f"{_OCTET}(?:[.]{_OCTET}){{3}}"


def holds_numbers(column: TextColumn) -> bool:
    """Whether most values are numbers. Whole numbers among codes such as 007 or A17 are codes too."""
    # Some IP addresses look like billions with dots between their thousands.
    if "," in column.kinds and not column.first(f"NOT {column.matches(f'{IP_ADDRESS}|{MISSING}')}"):
        return False
    if not column.is_mostly(NUMBERS) or column.kinds & (NUMBERS - WHOLE):
        return column.is_mostly(NUMBERS)
    if "code" in column.kinds or "text" not in column.kinds:
        return "code" not in column.kinds
    is_code = f"{column.matches('[^<>~]*[0-9].*')} AND NOT {column.matches('.*[a-z]{2}.*')}"
    return not column.first(f"{is_code} AND NOT {column.is_a(*KINDS)}")


def proven_marks(column: TextColumn) -> list[str]:
    """The decimal marks that the values prove, the more frequent first."""
    counts = {mark: column.count({mark, f"bare {mark}"}) for mark in ".,"}
    return sorted(filter(counts.get, counts), key=lambda mark: -counts[mark])


def number_sql(column: TextColumn, mark: str | None) -> str:
    """SQL for the numbers. `mark` is the decimal mark, if known."""
    if column.kinds == {"bare whole"} and column.one(f"max(strlen({column.cell}))")[0] <= BIGINT_DIGITS:
        return f"({column.value})::BIGINT"
    if column.kinds - NUMBERS:
        stray = f"{column.is_a('code')} OR NOT {column.is_a(*KINDS, 'missing')}"
        column.refuse(stray, "is not a number, as the other values are. Mend it")
    if not mark and "either" in column.kinds:
        problem = "could have a decimal mark or a thousands separator. Set decimal to '.' or ','"
        column.refuse(column.is_a("either"), problem)
    mark = mark or "."
    for other in set(proven_marks(column)) - {mark}:
        misfit = f"{column.is_a(other)} AND NOT {column.is_a(mark, 'whole')}"
        column.refuse(misfit, f"does not have the decimal mark '{mark}'. Mend it, set decimal")

    as_written = f"replace({column.value}, ',', '.')" if mark == "," else column.value
    if column.is_bare:
        digits = as_written
        is_percent = False
    else:
        is_bare = column.matches(f"-?[0-9]+(?:[{mark}][0-9]+)?", padded=False)
        digits = f"CASE WHEN {is_bare} THEN {as_written} ELSE {plain(column.value, mark)} END"
        is_percent = _unit(column) == "%"
    if "scientific" in column.kinds:
        digits = (
            f"CASE WHEN {column.is_a('scientific')} THEN replace({column.value}, ',', '.') ELSE {digits} END"
        )
    kind = "DOUBLE" if "scientific" in column.kinds else _type(column, digits, is_percent)
    if kind == "VARCHAR":
        return column.cell
    factor = f" * CASE WHEN contains({column.cell}, '%') THEN 0.01 ELSE 1.00 END" if is_percent else ""
    return f"({digits})::{kind}{factor}"


def _unit(column: TextColumn) -> str | None:
    """The one currency or percent sign. Amounts in two currencies must not be added up."""
    signs = literal(f"{CURRENCY}|%")
    unit = f"regexp_extract({column.cell}, {signs})"
    low, high = column.one(f"min({unit}), max({unit})", f"WHERE regexp_matches({column.cell}, {signs})")
    if low != high:
        column.refuse(f"{unit} = {literal(high)}", f"stands among values in {low}. Use one unit")
    return str(low) if low else None


def _type(column: TextColumn, digits: str, is_percent: bool) -> str:
    scale, least_scale, whole, significant, fits_bigint, is_whole = column.connection.execute(
        "SELECT max(scale), min(scale), max(strlen(n) - scale - (scale > 0)::INT - prefix(n, '-')::INT), "
        "max(CASE WHEN scale > 4 THEN strlen(trim(replace(n, '.', ''), '-0')) ELSE 0 END), "
        f"bool_and(CASE WHEN strlen(n) > {BIGINT_DIGITS} THEN try_cast(n AS BIGINT) NOT NULL ELSE true END), "
        # pandas writes whole numbers as 12.0 once one of them is missing.
        "bool_and(scale = 0 OR scale = 1 AND suffix(n, '0')) "
        "FROM (SELECT n, CASE WHEN contains(n, '.') THEN strlen(n) - strpos(n, '.') ELSE 0 END AS scale "
        f"FROM (SELECT {digits} AS n FROM cells))"
    ).fetchall()[0]
    if is_whole and not is_percent:
        return "BIGINT" if fits_bigint else "VARCHAR"
    # A float prints as many places as it needs, up to 17 digits; an exact column has a fixed number.
    if 15 <= significant <= 17 and least_scale < scale:
        return "DOUBLE"
    if whole + scale + 2 * is_percent > 38:
        longest = f"strlen({column.cell}) = (SELECT max(strlen({column.cell})) FROM cells)"
        column.refuse(longest, "takes the column past the limit of 38 digits. Round it")
    return f"DECIMAL(38, {scale})"
