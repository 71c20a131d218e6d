"""SQL on the rows that a stream has already paired by their keys."""

from typing import Any

from dvkit.query.compare.comparison import SOURCE, TARGET, Comparison
from dvkit.query.compare.spill_file import SpillFile

# Grouping many more at once would run out of the scratch database's memory.
KEYS_IN_A_PART = 1_000_000


class SpilledPairs:
    """Its queries give the columns that `classify` describes."""

    def __init__(self, comparison: Comparison, file: SpillFile) -> None:
        self.values = comparison.values
        self.key = ", ".join(f"k{n}" for n in range(len(comparison.key)))
        columns = [f"{pair.canonical(f'r{n}', SOURCE)} AS k{n}" for n, pair in enumerate(comparison.key)]
        for n, pair in enumerate(self.values):
            source = f"r{len(comparison.key) + n}"
            target = f"r{len(comparison.pairs) + n}"
            columns.append(f"{pair.canonical(source, SOURCE)} AS s{n}")
            target_text = pair.canonical(target, TARGET)
            if target_text != target:
                # Most values have not changed, and need not be read twice.
                target_text = f"if({target} = {source}, s{n}, {target_text})"
            columns.append(f"{target_text} AS t{n}")
        self.rows = f"SELECT {', '.join(columns)} FROM {file.reader(len(columns))}"

    def have_rivals(self, database: Any, single_rows: str) -> bool:
        """Whether a pair's key may occur again, so that its rows might have better partners."""
        hashes = (
            f"SELECT hash({self.key}) AS key, true AS is_pair FROM ({self.rows}) "
            f"UNION ALL SELECT hash({self.key}), false FROM ({single_rows})"
        )
        (count,) = database.execute(f"CREATE TABLE hashes AS {hashes}").fetchone()
        parts = count // KEYS_IN_A_PART + 1
        repeated = (
            f"SELECT 1 FROM hashes WHERE key % {parts} = {part} "
            "GROUP BY key HAVING count(*) > 1 AND bool_or(is_pair) LIMIT 1"
            for part in range(parts)
        )
        found = any(database.execute(query).fetchall() for query in repeated)
        database.execute("DROP TABLE hashes")
        return found

    def as_single_rows(self) -> str:
        """The query for both sides' rows, one by one."""
        sides = []
        for side, letter in ((SOURCE, "s"), (TARGET, "t")):
            values = ", ".join(f"{letter}{n}" for n in range(len(self.values)))
            sides.append(f"SELECT CAST({side} AS TINYINT), {self.key}, {values} FROM ({self.rows})")
        return " UNION ALL ".join(sides)

    def differences(self) -> str:
        """The query for the pairs in which a value changed."""
        columns = ["'changed' AS difference", self.key]
        for n, pair in enumerate(self.values):
            columns.append(f"s{n}, t{n}, NOT {pair.equal(f's{n}', f't{n}')} AS c{n}")
        changed = " OR ".join(f"c{n}" for n in range(len(self.values)))
        return f"FROM (SELECT {', '.join(columns)} FROM ({self.rows})) WHERE {changed}"
