"""Shows the `**options` of a function that makes a table one by one, in Tab, Shift-Tab and `?`.

Type checkers read the options from a TypedDict. Their defaults and meanings are those of `Table`'s fields.
"""

import inspect
from collections.abc import Callable
from textwrap import fill, indent
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def lists_options(options: type) -> Callable[[Function], Function]:
    """Decorates a function or method whose `**options` are the keys of this TypedDict."""

    def decorate(function: Function) -> Function:
        return cast(Function, FunctionWithOptions(function, list(options.__annotations__)))

    return decorate


class FunctionWithOptions:
    """A function whose signature and help are built when they are read, since that takes parsing source."""

    def __init__(self, function: Callable[..., Any], names: list[str]) -> None:
        self.__wrapped__ = function
        self.__name__ = function.__name__
        self.__qualname__ = function.__qualname__
        self.__module__ = function.__module__
        self._names = names

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self.__wrapped__(*arguments, **options)

    def __get__(self, instance: object, owner: type) -> "FunctionWithOptions":
        return FunctionWithOptions(self.__wrapped__.__get__(instance, owner), self._names)

    @property
    def __signature__(self) -> inspect.Signature:
        from dvkit.tables.table import Table

        own = inspect.signature(self.__wrapped__)
        parameters = [each for each in own.parameters.values() if each.kind is not each.VAR_KEYWORD]
        for name in self._names:
            field = Table.model_fields[name]
            default = None if field.is_required() else field.default
            parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
        return own.replace(parameters=parameters)

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        from dvkit.model_help import INDENT, LINE_WIDTH, field_notes
        from dvkit.tables.table import Table

        notes = field_notes(Table)
        paragraphs = [
            fill(f"{name}: {notes[name]}", LINE_WIDTH, subsequent_indent=INDENT) for name in self._names
        ]
        listed = "\n".join(paragraphs)
        return f"{inspect.getdoc(self.__wrapped__)}\n\nOptions:\n{indent(listed, INDENT)}"
