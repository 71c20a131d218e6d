"""The files of a glob make one table only in the columns that all of them have."""

from collections.abc import Mapping, Sequence

from dvkit import formatting
from dvkit.errors import DvkitError
from dvkit.tables.files.names import identifier


def uneven_columns(headers: Mapping[str, Sequence[str]], optional: Sequence[str]) -> dict[str, str]:
    """The message for each column that some file lacks, by its name in lower case.

    `headers` are the column names of each file that has rows. Filling the gaps with NULL would let a
    column that was renamed or lost pass most checks.
    """
    spelt = {file: {name.lower(): name for name in names} for file, names in headers.items()}
    first_with = {name: file for file in reversed(spelt) for name in spelt[file]}
    messages = {}
    for name in sorted(first_with.keys() - {name.lower() for name in optional}):
        if lacking := [file for file in spelt if name not in spelt[file]]:
            model, odd = spelt[first_with[name]], spelt[lacking[0]]
            others = formatting.listed(odd[each] for each in odd if each not in model)
            messages[name] = (
                f"The column {model[name]} is in {first_with[name]}, but not in "
                f"{formatting.listed(lacking, most=3)}{f' (there is {others} instead)' if others else ''}. "
                "Give the files the same columns, narrow the pattern, or let it be NULL in those files "
                f"with optional: [{identifier(model[name])}]."
            )
    if messages and messages.keys() == first_with.keys():
        raise DvkitError(f"The files have no column in common. {next(iter(messages.values()))}")
    return messages
