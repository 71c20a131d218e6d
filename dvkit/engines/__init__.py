"""One module for each database, and what they share.

`Dialect` (dialect.py) writes standard SQL, `Engine` (base.py) runs it, and `AlchemyEngine` (alchemy.py)
connects through SQLAlchemy. A database's module overrides only what differs, and `urls` finds it.
"""
