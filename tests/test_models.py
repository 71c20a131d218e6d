"""Checks, tables and suites as Python callables."""

import inspect

import pytest

import dvkit as dv


def test_a_check_shows_its_fields_before_and_after_one_has_been_made():
    class Fresh(dv.NotNull):
        strict: bool = False

    before = str(inspect.signature(Fresh))
    Fresh(table=dv.table("sales.csv"), column="amount")
    assert str(inspect.signature(Fresh)) == before
    assert before.startswith("(*, table, column, strict=False, blank=False, ")


def test_arguments_without_names_get_the_names():
    with pytest.raises(dv.DvkitError, match=r"as in NotNull\(table=\.\.\., column=\.\.\.\)"):
        dv.NotNull("sales", "amount")
