"""The base class of everything that users declare: tables, checks, steps and suites.

`Model` is a pydantic model, so Python and YAML share one set of fields and one set of error messages. It adds
what makes it pleasant in a notebook: a plain signature, help that lists every option, and tab completion
without pydantic's own methods. The field types that several models share are at the end.
"""

import re
from collections.abc import Iterable, Iterator, KeysView, ValuesView
from datetime import timedelta
from inspect import Parameter, Signature
from typing import Annotated, Any, Self, dataclass_transform
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PrivateAttr,
    ValidationError,
    model_validator,
)
from pydantic._internal._model_construction import ModelMetaclass
from pydantic.fields import FieldInfo
from pydantic_core import PydanticCustomError

from dvkit.errors import DvkitError, suggestion

Location = tuple[str | int, ...]
SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


_PYDANTIC_NAMES = frozenset(name for name in dir(BaseModel) if not name.startswith("_"))


def public_fields(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """The fields that users give: the required ones, then the class's own, then the inherited.

    A field that dvkit fills in itself is declared with `Field(exclude=True)`, and is left out.
    """

    def position(name: str) -> int:
        if model.model_fields[name].is_required():
            return 0
        return sum(name in getattr(base, "model_fields", ()) for base in model.__mro__)

    names = [name for name, field in model.model_fields.items() if not field.exclude]
    return {name: model.model_fields[name] for name in sorted(names, key=position)}


class _LazySignature:
    """A model's `__signature__`, which Shift-Tab shows: its fields as keywords, with their defaults."""

    def __get__(self, instance: object, model: type[BaseModel]) -> Signature:
        parameters = []
        for name, field in public_fields(model).items():
            default = Parameter.empty if field.is_required() else field.get_default(call_default_factory=True)
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
        return Signature(parameters)


class _LazyHelp:
    """A model's `__doc__`. It is built when it is read, since that takes parsing the source."""

    def __get__(self, instance: object, model: type[BaseModel]) -> str:
        from dvkit.model_help import help_text

        return help_text(model)


def _without_pydantic(names: Iterable[str], model: Any) -> list[str]:
    return [name for name in names if name not in _PYDANTIC_NAMES or name in model.model_fields]


@dataclass_transform(kw_only_default=True, field_specifiers=(Field, PrivateAttr))
class ModelType(ModelMetaclass):
    """Hides pydantic's methods from tab completion on a class."""

    def __dir__(self) -> list[str]:
        return _without_pydantic(super().__dir__(), self)


class Model(BaseModel, metaclass=ModelType):
    """An immutable set of named options. A docstring under a field is that option's help."""

    model_config = ConfigDict(
        frozen=True, arbitrary_types_allowed=True, coerce_numbers_to_str=True, defer_build=True
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        cls.__written_doc__ = cls.__doc__  # type: ignore[attr-defined]
        cls.__doc__ = _LazyHelp()  # type: ignore[assignment]
        cls.__pydantic_on_complete__()

    @classmethod
    def __pydantic_on_complete__(cls) -> None:
        # pydantic sets a signature of its own, which spells out every validator, when a model is first used.
        cls.__signature__ = _LazySignature()  # type: ignore[assignment]

    def __dir__(self) -> list[str]:
        return _without_pydantic(super().__dir__(), type(self))

    def __new__(cls, /, *unnamed: Any, **fields: Any) -> Self:
        if unnamed:
            required = [f"{name}=..." for name, field in cls.model_fields.items() if field.is_required()]
            example = f", as in {cls.__name__}({', '.join(required)})" if required else ""
            raise DvkitError(f"Give each argument of {cls.__name__} its name{example}.")
        return super().__new__(cls)

    def __init__(self, /, **fields: Any) -> None:
        """Give each option by name."""
        try:
            super().__init__(**fields)
        except ValidationError as error:
            lines = [f"{type(self).__name__}: {problem}" for _, problem in problems(error)]
            raise DvkitError("\n".join(lines)) from None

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
    """The location and the message of each error. The input is never repeated, since it may be a secret."""
    for each in error.errors():
        location = each["loc"]
        if each["type"] == "unknown_field":
            location += (each["ctx"]["field"],)
        message = "is required" if each["type"] == "missing" else each["msg"].removeprefix("Value error, ")
        field_names = [part for part in location if isinstance(part, str)]
        if field_names and field_names[-1]:
            message = f"{field_names[-1]}: {message}"
        yield location, message


def as_list(value: Any) -> Any:
    """Lets a field that holds a list take a single value, or any common collection."""
    if hasattr(value, "tolist"):
        # numpy's and pandas' arrays, such as frame.column.unique().
        value = value.tolist()
    if isinstance(value, range | KeysView | ValuesView):
        return list(value)
    return value if isinstance(value, list | tuple | set | frozenset) else [value]


def _parse_duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([wdhms]?)", str(value).strip().lower())
    if not match:
        raise ValueError("give a length of time such as 30s, 15m, 6h or 3d")
    return timedelta(seconds=float(match[1]) * SECONDS[match[2] or "s"])


def duration_text(length: timedelta) -> str:
    """`6h` or `90m`: the length in the largest unit that divides it."""
    seconds = length.total_seconds()
    unit = next((unit for unit in "dhm" if seconds % SECONDS[unit] == 0), "s")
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
Duration = Annotated[timedelta, BeforeValidator(_parse_duration), PlainSerializer(duration_text)]
Zone = Annotated[str, BeforeValidator(lambda zone: getattr(zone, "key", zone)), AfterValidator(_known_zone)]
