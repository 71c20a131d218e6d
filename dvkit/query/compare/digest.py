"""One number for all of a table's rows, in any order."""

from collections.abc import Sequence

from dvkit.engines.column import Column
from dvkit.engines.lines import hash_of
from dvkit.query.measure import aggregate
from dvkit.query.request import Task
from dvkit.tables.rows import Rows


async def digest(rows: Rows, columns: Sequence[Column]) -> str:
    """The sum of the rows' MD5 hashes. Unlike XOR, a sum sees a row that was added twice."""
    engine = rows.engine
    if engine.spells:
        total = (await aggregate(rows, "sum", engine.hashed(engine.line(columns))))[()]
    else:
        blocks = engine.lines(rows.select, columns)
        total = await Task(engine, lambda: sum(sum(map(hash_of, block)) for block in blocks))
    return f"{int(total or 0) % 2**64:016x}"
