"""ZetaSQL's reference evaluator, with schemas and rows in the JSON of BigQuery's REST interface."""

import ctypes
from base64 import b64encode
from datetime import date, datetime, time, timedelta
from decimal import Context, Decimal
from unittest.mock import patch

import pyarrow as pa
import wasmtime
from zetasql.core import wasm_client
from zetasql.core.exceptions import ServerError
from zetasql.wasi import get_wasm_path
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.proto.options_pb2 import LanguageOptionsProto
from zetasql.wasi._pb2.zetasql.public import options_pb2, type_pb2

__all__ = ["Evaluator", "ServerError", "field_of"]

# BigQuery's language is not published as a list of ZetaSQL's features. These follow its manual.
FEATURES_ADDED = ["ANNOTATION_FRAMEWORK", "COLLATION_SUPPORT"]
FEATURES_REMOVED = [
    "AGGREGATE_FILTERING",
    "ARRAY_EQUALITY",
    "ARRAY_ORDERING",
    "DISALLOW_GROUP_BY_FLOAT",
    "JSON_TYPE_COMPARISON",
    "LATERAL_COLUMN_REFERENCES",
    "TIMESTAMP_NANOS",
    "TIMESTAMP_PICOS",
]
INTEGER_ALIASES = ["INT", "SMALLINT", "INTEGER", "BIGINT", "TINYINT"]
# The interface's name of each type, where ZetaSQL has another.
KINDS = {"INTEGER": "INT64", "FLOAT": "DOUBLE", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
NAMES = {kind: name for name, kind in KINDS.items()}
ARROW_TYPES = {
    "INTEGER": pa.types.is_integer,
    "FLOAT": pa.types.is_floating,
    "BOOLEAN": pa.types.is_boolean,
    "BYTES": pa.types.is_binary,
    "DATE": pa.types.is_date,
    "TIME": pa.types.is_time,
    "TIMESTAMP": lambda kind: pa.types.is_timestamp(kind) and kind.tz,
    "DATETIME": pa.types.is_timestamp,
}
SCALES = {"NUMERIC": 9, "BIGNUMERIC": 38}
EXACT = Context(prec=100)
EPOCH = date(1970, 1, 1)
# The widths in bits of a packed time's parts.
TIME_BITS = {"hour": 5, "minute": 6, "second": 6}
DATETIME_BITS = {"year": 14, "month": 4, "day": 5, **TIME_BITS}


def field_of(name, kind, required=False):
    """The field for a column of this Arrow type."""
    if pa.types.is_list(kind):
        return field_of(name, kind.value_type) | {"mode": "REPEATED"}
    field = {"name": name, "mode": "REQUIRED" if required else "NULLABLE"}
    if pa.types.is_struct(kind):
        return field | {"type": "RECORD", "fields": [field_of(part.name, part.type) for part in kind]}
    if pa.types.is_decimal(kind):
        fits = kind.scale <= 9 and kind.precision - kind.scale <= 29
        digits = {"precision": str(kind.precision), "scale": str(kind.scale)}
        return field | {"type": "NUMERIC" if fits else "BIGNUMERIC", **digits}
    return field | {"type": next((name for name, test in ARROW_TYPES.items() if test(kind)), "STRING")}


def write_type(proto, field):
    if field["mode"] == "REPEATED":
        proto.type_kind = type_pb2.TYPE_ARRAY
        proto = proto.array_type.element_type
    proto.type_kind = type_pb2.TypeKind.Value("TYPE_" + KINDS.get(field["type"], field["type"]))
    for part in field.get("fields", []):
        write_type(proto.struct_type.field.add(field_name=part["name"]).field_type, part)


def read_type(name, proto):
    kind = type_pb2.TypeKind.Name(proto.type_kind).removeprefix("TYPE_")
    if kind == "ARRAY":
        return read_type(name, proto.array_type.element_type) | {"mode": "REPEATED"}
    parts = [read_type(part.field_name, part.field_type) for part in proto.struct_type.field]
    return {"name": name, "type": NAMES.get(kind, kind), "mode": "NULLABLE", "fields": parts}


def packed(value, widths):
    bits = 0
    for part, width in widths.items():
        bits = bits << width | getattr(value, part)
    return bits


def unpacked(bits, widths):
    parts = {}
    for part, width in reversed(widths.items()):
        bits, parts[part] = divmod(bits, 1 << width)
    return parts


def write_value(proto, field, value):
    kind = field["type"]
    if field["mode"] == "REPEATED":
        # BigQuery stores a NULL array as an empty one.
        proto.array_value.SetInParent()
        for item in value or []:
            write_value(proto.array_value.element.add(), field | {"mode": "NULLABLE"}, item)
    elif value is not None and kind == "RECORD":
        for part in field["fields"]:
            write_value(proto.struct_value.field.add(), part, value[part["name"]])
    elif value is not None:
        write_scalar(proto, kind, value)


def write_scalar(proto, kind, value):
    if kind == "TIMESTAMP":
        proto.timestamp_value.FromDatetime(value)
    elif kind == "DATETIME":
        proto.datetime_value.bit_field_datetime_seconds = packed(value, DATETIME_BITS)
        proto.datetime_value.nanos = value.microsecond * 1000
    elif kind == "TIME":
        proto.time_value = packed(value, TIME_BITS) << 30 | value.microsecond * 1000
    elif kind == "DATE":
        proto.date_value = (value - EPOCH).days
    elif kind in SCALES:
        whole = int(value.scaleb(SCALES[kind], EXACT))
        setattr(
            proto, f"{kind.lower()}_value", whole.to_bytes(whole.bit_length() // 8 + 1, "little", signed=True)
        )
    else:
        setattr(proto, f"{KINDS.get(kind, kind).lower()}_value", str(value) if kind == "STRING" else value)


def read_row(cells):
    return {"f": [{"v": read_value(cell)} for cell in cells]}


def read_value(proto):
    which = proto.WhichOneof("value")
    if not which:
        return None
    value = getattr(proto, which)
    kind = which.removesuffix("_value").upper()
    if kind in SCALES:
        number = Decimal(int.from_bytes(value, "little", signed=True)).scaleb(-SCALES[kind], EXACT)
        return f"{number.normalize(EXACT):f}"
    return READERS.get(kind, str)(value)


READERS = {
    "ARRAY": lambda value: [{"v": read_value(item)} for item in value.element],
    "STRUCT": lambda value: read_row(value.field),
    "BYTES": lambda value: b64encode(value).decode(),
    "DATE": lambda value: str(EPOCH + timedelta(value)),
    "TIMESTAMP": lambda value: str(value.ToMicroseconds()),
    "TIME": lambda value: str(time(**unpacked(value >> 30, TIME_BITS), microsecond=value % 2**30 // 1000)),
    "DATETIME": lambda value: datetime(
        **unpacked(value.bit_field_datetime_seconds, DATETIME_BITS), microsecond=value.nanos // 1000
    ).isoformat(),
}


def caching_config():
    """Compiling ZetaSQL takes a minute, so wasmtime keeps the result in the user's cache."""
    config = wasmtime.Config()
    config.cache = True
    return config


class Client(wasm_client.WasmClient):
    # The package copies byte by byte.
    def write_bytes(self, ptr, data):
        ctypes.memmove(ctypes.addressof(self.memory.data_ptr().contents) + ptr, data, len(data))

    def read_bytes(self, ptr, size):
        return ctypes.string_at(ctypes.addressof(self.memory.data_ptr().contents) + ptr, size)


class Evaluator:
    def __init__(self):
        self.start()
        wanted = service.LanguageOptionsRequest(maximum_features=True)
        self.language = self.call("GetLanguageOptions", wanted, LanguageOptionsProto)
        self.language.product_mode = options_pb2.PRODUCT_EXTERNAL
        features = set(self.language.enabled_language_features)
        features |= {options_pb2.LanguageFeature.Value(f"FEATURE_{name}") for name in FEATURES_ADDED}
        features -= {options_pb2.LanguageFeature.Value(f"FEATURE_{name}") for name in FEATURES_REMOVED}
        self.language.enabled_language_features[:] = features

    def start(self):
        with patch.object(wasm_client, "Config", caching_config):
            self.client = Client(get_wasm_path())
        self.catalogs = {}

    def call(self, method, request, *response_type):
        try:
            return self.client.call_grpc_func(f"ZetaSqlLocalService_{method}", request, *response_type)
        except wasmtime.Trap:
            # After a crash its memory cannot be trusted.
            self.start()
            raise

    def catalog(self, tables):
        """The number of a catalog that holds these tables. The last few are kept."""
        key = frozenset(tables.items())
        if key not in self.catalogs:
            if len(self.catalogs) > 3:
                oldest = self.catalogs.pop(next(iter(self.catalogs)))
                self.call("UnregisterCatalog", service.UnregisterRequest(registered_id=oldest))
            response = self.call("RegisterCatalog", self.registration(tables), service.RegisterResponse)
            self.catalogs[key] = response.registered_id
        return self.catalogs[key]

    def registration(self, tables):
        request = service.RegisterCatalogRequest()
        catalog = request.simple_catalog
        catalog.builtin_function_options.language_options.CopyFrom(self.language)
        for alias in INTEGER_ALIASES:
            catalog.named_type.add(name=alias).type.type_kind = type_pb2.TYPE_INT64
        for name, table in tables.items():
            described = catalog.table.add(name=name)
            for field in table.fields:
                write_type(described.column.add(name=field["name"]).type, field)
            data = request.table_content[name].table_data
            data.SetInParent()
            for row in table.rows:
                cells = data.row.add().cell
                for field, value in zip(table.fields, row, strict=True):
                    write_value(cells.add(), field, value)
        return request

    def run(self, sql, tables):
        """The fields and the rows of a query. Each table has `fields` and `rows`."""
        request = service.EvaluateQueryRequest(sql=sql, registered_catalog_id=self.catalog(tables))
        request.options.language_options.CopyFrom(self.language)
        request.options.default_timezone = "UTC"
        response = self.call("EvaluateQuery", request, service.EvaluateQueryResponse)
        fields = []
        for place, column in enumerate(response.prepared.columns):
            # As BigQuery names the columns that have no name, or one that is taken.
            name = column.name or f"f{place}_"
            is_taken = any(field["name"] == name for field in fields)
            fields.append(read_type(f"{name}_{place}" if is_taken else name, column.type))
        return fields, [read_row(row.cell) for row in response.content.table_data.row]
