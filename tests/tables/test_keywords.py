"""Editors and notebooks show every option of a table."""

import inspect

import pytest

import dvkit as dv
from dvkit.model_help import field_notes
from dvkit.models import public_fields
from dvkit.tables.table import FILE_FIELDS, Lookup

ALL = set(public_fields(dv.Table))
ORIGINS = {"connection", "table", "sql", "file"}


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}


def test_signatures_and_help_list_the_fields(tmp_path):
    (tmp_path / "shop.db").touch()
    db = dv.connect(tmp_path / "shop.db")
    for function, expected in [
        (dv.table, ALL - ORIGINS),
        (db.table, ALL - ORIGINS - set(FILE_FIELDS)),
        (db.query, ALL - ORIGINS - set(FILE_FIELDS)),
        (db["orders"].replace, ALL),
    ]:
        assert keywords(function) == expected
        assert "self" not in inspect.signature(function).parameters
        text = inspect.getdoc(function)
        assert "Example:" in text
        assert "time: The column that dates each row." in text
        assert all(f"\n    {name}: " in text for name in expected)


@pytest.mark.parametrize("model", [dv.Table, Lookup])
def test_every_field_is_explained(model):
    assert field_notes(model).keys() == model.model_fields.keys()


def test_a_misspelt_option_gets_a_suggestion():
    with pytest.raises(dv.DvkitError, match="Did you mean time"):
        dv.table("orders.csv", tiem="day")
