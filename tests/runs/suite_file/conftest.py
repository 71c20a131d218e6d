from textwrap import dedent

import pytest

import dvkit as dv


@pytest.fixture
def load(tmp_path):
    """Writes a suite, and any other files by name, and reads it."""

    def load(text, **files):
        for name, content in {"dvkit.yml": text, **files}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(dedent(content).lstrip("\n"), "utf-8")
        return dv.Suite.load(tmp_path / "dvkit.yml")

    return load


@pytest.fixture
def refusal(load):
    """The message with which a suite is refused."""

    def refusal(text, **files):
        with pytest.raises(dv.DvkitError) as caught:
            load(text, **files)
        return str(caught.value)

    return refusal
