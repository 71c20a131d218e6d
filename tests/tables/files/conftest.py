import duckdb
import pytest

from dvkit.tables.files import FileOptions, load
from dvkit.tables.files.names import AS_WRITTEN, FILE_MARKER
from dvkit.tables.origin import FILE_COLUMN


class Loaded:
    """What `load` made of a file, with every value as DuckDB prints it."""

    def __init__(self, connection, left_out=None):
        is_hidden = f"starts_with(name, '{AS_WRITTEN}') OR name IN ('{FILE_COLUMN}', '{FILE_MARKER}')"
        visible = f"SELECT COLUMNS(lambda name: NOT ({is_hidden})) FROM t"
        table = connection.cursor().sql(visible)
        self.left_out = left_out
        self.names = table.columns
        self.types = [str(kind) for kind in table.types]
        self.rows = connection.execute(f"SELECT COLUMNS(*)::VARCHAR FROM ({visible})").fetchall()
        self.values = [row[-1] for row in self.rows]


@pytest.fixture(scope="module")
def connection():
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        yield connection


@pytest.fixture(scope="module")
def table(connection):
    return lambda: Loaded(connection)


@pytest.fixture(scope="module")
def read_path(connection):
    def read_path(path, **options):
        for (kind,) in connection.execute("SELECT table_type FROM information_schema.tables").fetchall():
            connection.execute(f"DROP {kind.split()[-1]} t")
        return Loaded(connection, load(connection, "t", path, FileOptions(**options)))

    return read_path


@pytest.fixture(scope="module")
def read(read_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read(content, name="export.csv", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_path(folder / name, **options)

    return read
