"""What earlier runs found, kept in a SQLite file or on a database server. docs/formats.md gives the format.

`history.History` is the entry point. `recording` runs checks with their past, `changes` compares results
with earlier ones, `saving` writes a run, `accepting` takes a flagged result as right, and `overview` sums
up the last weeks. They find a check's rows by its key (`keys`), and read them with `queries`.
`figures` keeps the daily figures of learned checks, and `restating` notices when closed days change.

Below these, a `store.Store` holds one suite's rows, which `owner` guards from another suite of the same
name. `schema` and `values` define the stored format. `database` and `server` talk to the database.
"""

from dvkit.runs.history.history import History

__all__ = ["History"]
