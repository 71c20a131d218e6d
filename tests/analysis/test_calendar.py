import subprocess
import sys
from datetime import date, datetime

import pytest

from dvkit.analysis.calendar import is_holiday
from dvkit.errors import DvkitError


def test_a_region_has_holidays_of_its_own():
    epiphany = date(2026, 1, 6)
    assert [is_holiday(code, epiphany) for code in ("DE-BY", "de-by", "DE", None)] == [
        True,
        True,
        False,
        False,
    ]
    assert is_holiday("NO", datetime(2026, 5, 17, 12))


@pytest.mark.parametrize(
    ("code", "says"), [("XX", "no known country"), ("", "no known country"), ("DE-BAY", "Did you mean BY")]
)
def test_an_unknown_code_is_explained(code, says):
    with pytest.raises(DvkitError, match=says):
        is_holiday(code, date(2026, 1, 1))


def test_numpy_is_not_loaded():
    script = "import sys, dvkit.analysis.calendar; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
