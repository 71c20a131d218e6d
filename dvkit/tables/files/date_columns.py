"""Turns a column of written dates into dates or timestamps."""

from dvkit.tables.files import dates
from dvkit.tables.files.columns import Column
from dvkit.tables.files.names import literal

SPELT = {"bare date", "date"}
DATES = {"bare day", "bare time", *SPELT}
MAX_SPELLINGS = 40


def formatted_sql(column: Column, time_format: str) -> str | None:
    """SQL that reads the column in the user's format, if every value is written in it."""
    read = f"try_strptime({column.value}, {literal(time_format)})"
    # %Y would take 26 for the year 26, and %Y%m%d any six digits for a date.
    is_false = f"year({read}) < 100"
    if "bare whole" in column.kinds:
        is_false += f" OR strlen({column.value}) + 1 < strlen(strftime({read}, {literal(time_format)}))"
    if not column.kinds or column.first(f"{column.value} NOT NULL AND coalesce({is_false}, true)"):
        return None
    has_time = any(f"%{field}" in time_format.replace("%-", "%") for field in "HITXc")
    return read if has_time else f"{read}::DATE"


class DateColumn:
    """A column of dates: its spellings and, where they leave it open, the `orders` that suit it best."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.spellings: list[dates.Spelling] = []
        while column.kinds & SPELT and len(self.spellings) < MAX_SPELLINGS:
            is_known = column.matches("|".join(spelling.pattern for spelling in self.spellings))
            if not (new := column.first(f"CASE WHEN NOT {is_known} THEN {column.is_a('date')} END")):
                break
            self.spellings.append(dates.Spelling(new[0]))
        self.open = [spelling for spelling in self.spellings if spelling.is_open]
        self.orders: list[str] = []
        if self.open:
            orders = ["dmy", "mdy"] + ["ymd"] * all(spelling.may_start_with_year for spelling in self.open)
            counts = ", ".join(f"count({self._read(order)})" for order in orders)
            query = f"SELECT {counts} FROM (SELECT DISTINCT {column.cell} FROM cells)"
            real = column.connection.execute(query).fetchall()[0]
            self.orders = [order for order, count in zip(orders, real, strict=True) if count == max(real)]

    def sql(self, time_format: str | None, usual_order: str | None) -> str:
        """SQL for the dates. `usual_order` is what the table's other columns prove."""
        column, orders = self.column, self.orders or ["ymd"]
        if self.open and (given := dates.order_of(time_format or "")) in dates.ORDERS:
            orders = [given]
        elif usual_order in orders:
            orders = [usual_order]
        elif "dmy" in orders and all("." in spelling.day for spelling in self.open):
            orders = ["dmy"]  # where dates have dots, the day comes first
        read = self._read(orders[0])
        stray = f"{column.value} NOT NULL AND {read} IS NULL"
        if column.kinds - DATES:
            stray = f"NOT {column.is_a('date', 'missing')}"
        column.refuse(stray, "is not a date like the other values. Mend it, set time_format")
        formats = " or ".join(f"'{dates.ORDERS[order]}'" for order in orders)
        for other in orders[1:]:
            problem = f"does not show which is the day and which the month. Set time_format to {formats}"
            column.refuse(f"{read} <> {self._read(other)}", problem)
        zoned = [spelling.pattern for spelling in self.spellings if spelling.zone]
        if 0 < len(zoned) < len(self.spellings):
            problem = "has a time zone, and other values have none. Give all or none a zone"
            column.refuse(column.matches("|".join(zoned)), problem)
        has_time = "bare time" in column.kinds or any(spelling.clock for spelling in self.spellings)
        return read if has_time else f"({read})::DATE"

    def _read(self, order: str) -> str:
        column = self.column
        if not self.spellings:
            return f"try_cast({column.value} AS TIMESTAMP)"
        if len(self.spellings) == 1:
            return self.spellings[0].sql(column.value, order)
        cases = (
            f"WHEN {column.matches(each.pattern)} THEN {each.sql(column.value, order)}"
            for each in self.spellings
        )
        return f"CASE {' '.join(cases)} END"
