"""A piece of a suite file that knows where it stands, however it was included or repeated."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from dvkit.errors import DvkitError
from dvkit.models import Location, problems
from dvkit.runs.suite_file.document import Document, SuiteError

MAX_PROBLEMS_SHOWN = 10


class Item(NamedTuple):
    value: Any
    document: Document
    place: Location = ()

    @property
    def folder(self) -> Path:
        """Where its relative paths start."""
        return self.document.folder

    def holding(self, value: Any) -> "Item":
        return Item(value, self.document, self.place)

    def field(self, name: str) -> "Item":
        return Item(self.value.get(name), self.document, (*self.place, name))

    def fields(self, wanted: str) -> dict[str, "Item"]:
        """The entries of a mapping. `wanted` completes the complaint if it is none."""
        if self.value is not None and not isinstance(self.value, dict):
            raise self.error(wanted)
        return {name: self.field(name) for name in self.value or ()}

    def each(self) -> list["Item"]:
        """The entries of a list; one value counts as a list of one."""
        if not isinstance(self.value, list):
            return [] if self.value is None else [self]
        return [Item(value, self.document, (*self.place, n)) for n, value in enumerate(self.value)]

    def error(self, problem: str, at: Location = ()) -> SuiteError:
        return self.document.error((*self.place, *at), problem)

    @contextmanager
    def located(self, elsewhere: Mapping[str, "Item"] | None = None) -> Iterator[None]:
        """Gives any fault its line. `elsewhere` holds the fields that were not written in this item."""
        try:
            yield
        except ValidationError as error:
            found = []
            for at, problem in problems(error):
                home = elsewhere.get(str(at[0])) if elsewhere and at else None
                found.append(home.error(problem, at[1:]) if home else self.error(problem, at))
            raise joined(found) from None
        except SuiteError:
            raise
        except RecursionError:
            raise self.error("this leads through too many tables or files, one inside another.") from None
        # A path with an unknown ~user raises RuntimeError.
        except (DvkitError, ValueError, OSError, RuntimeError) as error:
            raise self.error(str(error)) from None


def joined(errors: list[SuiteError]) -> SuiteError:
    lines = dict.fromkeys(line for error in errors for line in str(error).split("\n"))
    return SuiteError("\n".join(list(lines)[:MAX_PROBLEMS_SHOWN]))
