"""What `dvkit init` tells its user."""

from datetime import date, timedelta

import pytest
from click.testing import CliRunner

from dvkit.cli.main import cli

LAST = date(2014, 1, 28)


@pytest.mark.parametrize(("options", "is_told"), [([], True), (["--date", str(LAST)], False)])
def test_old_data_is_said_to_have_no_daily_checks(tmp_path, options, is_told):
    rows = [f"{n},{LAST - timedelta(n // 20)}" for n in range(1200)]
    (sales := tmp_path / "sales.csv").write_text("\n".join(["id,sold_on", *rows]))
    done = CliRunner().invoke(cli, ["init", str(sales), "--out", str(tmp_path), *options])
    assert done.exit_code == 0 and "Wrote the checks of 1 table" in done.output
    assert ("no check would notice a missing day" in done.output) == is_told
    assert ("check: monitor" in (tmp_path / "dvkit.yml").read_text()) != is_told
