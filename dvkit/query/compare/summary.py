"""What a reviewer wants to know besides the differing rows: how the columns changed, and the totals."""

from decimal import Decimal

from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.compare.differences import Differences
from dvkit.tables.equality import NUMBERS, Pair
from dvkit.tables.name_words import is_key_like
from dvkit.tables.rows import Rows

# A sum of floats is only right to about this many digits.
FLOAT_DIGITS = 12


def changed_types(sides: tuple[Rows, Rows], pairs: list[Pair]) -> dict[str, list[str]]:
    """By column, its type in the source and in the target, where those differ."""
    source, target = sides
    changes = {}
    for pair in pairs:
        before, after = (
            rows.relation.columns.get(c.name, c) for rows, c in zip(sides, pair.columns, strict=True)
        )
        # Types are spelt alike only by one kind of database, and a file's are inferred from its values.
        are_declared = source.relation.origin.entry and target.relation.origin.entry
        if are_declared and source.engine.title == target.engine.title:
            has_changed = before.type.casefold() != after.type.casefold()
        else:
            has_changed = _family(before) != _family(after)
        if has_changed:
            changes[pair.name] = [before.type.lower() or before.kind, after.type.lower() or after.kind]
    return changes


def _family(column: Column) -> str:
    # Several databases store a boolean as a number.
    return "number" if column.numeric or column.kind == "boolean" else column.kind


def moved_totals(differences: Differences, keyed: bool) -> dict[str, Decimal]:
    """By amount, the target's total less the source's over the differing rows, where that is not 0.

    The columns with the most changed rows come first. Keys, codes and sensitive columns are no amounts.
    """
    comparison = differences.comparison
    sides = {}
    for n, pair in enumerate(comparison.values):
        sides[pair] = (f"s{n}", f"t{n}")
    if not keyed:
        # Whole rows were compared, so the amounts are part of the key.
        for n, pair in enumerate(comparison.key):
            sides[pair] = (f"if(difference = 'missing', k{n}, NULL)", f"if(difference = 'extra', k{n}, NULL)")
    amounts = [pair for pair in sides if _is_amount(pair)]
    amounts.sort(key=lambda pair: -differences.changes.get(pair.name, 0))
    if not amounts:
        return {}

    movements = ", ".join(_movement_sql(pair, *sides[pair]) for pair in amounts)
    try:
        (found,) = differences.fetch(f"SELECT {movements} FROM {differences.stored}")
    except DvkitError:  # A total that overflows must not cost the verdict.
        return {}
    totals = {pair.name: _as_decimal(total) for pair, total in zip(amounts, found, strict=True) if total}
    return {name: total for name, total in totals.items() if total.is_finite()}


def _is_amount(pair: Pair) -> bool:
    is_number = pair.kind in NUMBERS and all(column.kind != "boolean" for column in pair.columns)
    return is_number and not pair.sensitive and not is_key_like(pair.name)


def _movement_sql(pair: Pair, source: str, target: str) -> str:
    """The aggregate for one column. It is NULL where some value is no number, since the total is unknown."""
    number_type = "DOUBLE" if pair.kind == "float" else "DECIMAL(38, 12)"
    before = f"TRY_CAST({source} AS {number_type})"
    after = f"TRY_CAST({target} AS {number_type})"
    all_are_numbers = f"count({before}) + count({after}) = count({source}) + count({target})"
    return f"CASE WHEN {all_are_numbers} THEN sum(COALESCE({after}, 0) - COALESCE({before}, 0)) END"


def _as_decimal(total: Decimal | float) -> Decimal:
    """Without trailing zeros, and for a float without its noise."""
    exact = Decimal(f"{total:.{FLOAT_DIGITS}g}") if isinstance(total, float) else total
    digits = f"{exact:f}"
    return Decimal(digits.rstrip("0").rstrip(".") if "." in digits else digits)
