"""Adds to a message the filters under which its figures were counted."""

from collections.abc import Sequence

from dvkit import formatting
from dvkit.redaction import redact
from dvkit.tables.rows import Rows


def naming_filters(message: str, sides: Sequence[Rows], where: str | None = None) -> str:
    """`where` is the check's own filter, which holds for all sides. Each table may have one too."""
    filters = [_shown(where, sides)] if where else []
    for rows in sides:
        if own := rows.relation.table.where:
            place = f" in {rows.name}" if len(sides) > 1 else ""
            filters.append(_shown(own, [rows]) + place)
    if not filters:
        return message
    return f"{message.removesuffix('.')}; counted where {', and where '.join(dict.fromkeys(filters))}"


def _shown(where: str, sides: Sequence[Rows]) -> str:
    # Messages go to mail and chat, and a condition on a sensitive column may spell out its values.
    columns = (column for rows in sides for column in rows.columns_in(where))
    if sensitive := sorted({column.name for column in columns if column.sensitive}):
        return f"a condition on {formatting.listed(sensitive)} holds"
    return formatting.clipped(" ".join(redact(where).split()))
