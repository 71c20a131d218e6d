"""The base of all that users declare, so that Python and YAML share one set of fields and errors."""

import re
from collections.abc import Iterator, KeysView, ValuesView
from datetime import timedelta
from inspect import Parameter, Signature
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import PydanticCustomError

from dvkit.errors import DvkitError, suggestion

Location = tuple[str | int, ...]
SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


class _FieldsAsSignature:
    """For Shift-Tab in a notebook: the required fields, then the class's own, then the inherited."""

    def __get__(self, _: object, model: type[BaseModel]) -> Signature:
        def place(each: Parameter) -> int:
            holders = sum(each.name in getattr(base, "model_fields", ()) for base in model.__mro__)
            return 0 if each.default is each.empty else holders

        parameters = (
            Parameter(name, Parameter.KEYWORD_ONLY, default=_default(field))
            for name, field in model.model_fields.items()
        )
        return Signature(sorted(parameters, key=place))


def _default(field: FieldInfo) -> Any:
    return Parameter.empty if field.is_required() else field.get_default(call_default_factory=True)


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True, arbitrary_types_allowed=True, coerce_numbers_to_str=True, defer_build=True
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        cls.__pydantic_on_complete__()

    @classmethod
    def __pydantic_on_complete__(cls) -> None:
        # pydantic has no signature until the first is made, and then one that spells out every validator.
        cls.__signature__ = _FieldsAsSignature()  # type: ignore[assignment]

    def __new__(cls, /, *unnamed: Any, **fields: Any) -> Self:
        if unnamed:
            needed = [f"{name}=..." for name, field in cls.model_fields.items() if field.is_required()]
            example = f", as in {cls.__name__}({', '.join(needed)})" * bool(needed)
            raise DvkitError(f"Give each argument of {cls.__name__} its name{example}.")
        return super().__new__(cls)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise DvkitError("\n".join(f"{type(self).__name__}: {p}" for _, p in problems(error))) from None

    # Nested models skip the method above, so that their errors keep their place in the file.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for name in fields:
                if name not in known:
                    context = {"field": name, "hint": suggestion(str(name), known)}
                    raise PydanticCustomError("unknown_field", "no such field. {hint}", context)
        return fields


def problems(error: ValidationError) -> Iterator[tuple[Location, str]]:
    """Each fault with its place. The input is never repeated, since it may be a secret."""
    for each in error.errors():
        place = each["loc"] + ((each["ctx"]["field"],) if each["type"] == "unknown_field" else ())
        message = "is required" if each["type"] == "missing" else each["msg"].removeprefix("Value error, ")
        field = next((part for part in reversed(place) if isinstance(part, str)), None)
        yield place, f"{field}: {message}" if field else message


def as_list(value: Any) -> Any:
    # numpy's and pandas' arrays, such as frame.column.unique().
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, range | KeysView | ValuesView):
        return list(value)
    return value if isinstance(value, list | tuple | set | frozenset) else [value]


def _duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([wdhms]?)", str(value).strip().lower())):
        raise ValueError("give a length of time such as 30s, 15m, 6h or 3d")
    return timedelta(seconds=float(match[1]) * SECONDS[match[2] or "s"])


def duration_text(length: timedelta) -> str:
    seconds = length.total_seconds()
    unit = next((u for u in "dhm" if seconds % SECONDS[u] == 0), "s")
    return f"{seconds / SECONDS[unit]:g}{unit}"


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f"no time zone is called {name}. {suggestion(name, available_timezones())}"
        ) from None
    return name


Names = Annotated[
    tuple[str, ...],
    BeforeValidator(as_list),
    PlainSerializer(lambda names: names[0] if len(names) == 1 else list(names)),
]
SomeNames = Annotated[Names, Field(min_length=1)]
Duration = Annotated[timedelta, BeforeValidator(_duration), PlainSerializer(duration_text)]
Zone = Annotated[str, BeforeValidator(lambda zone: getattr(zone, "key", zone)), AfterValidator(_known_zone)]
