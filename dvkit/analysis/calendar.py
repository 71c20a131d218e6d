"""Public holidays, by a code such as `DE` or `DE-BY`."""

from collections.abc import Mapping
from datetime import date
from functools import cache

from dvkit.errors import DvkitError, suggestion


@cache
def holidays_in(code: str, year: int) -> Mapping[date, str]:
    """The year's public holidays and their names. An unknown code is an error."""
    import holidays

    country, _, region = str(code).strip().partition("-")
    country = country.upper()
    try:
        regions = {name.upper(): name for name in holidays.country_holidays(country).subdivisions}
    except (NotImplementedError, TypeError):
        raise DvkitError(
            f"holidays: {code!r} names no known country. "
            "Give its ISO code, such as DE, or the code and a region, such as DE-BY."
        ) from None
    if region and region.upper() not in regions:
        raise DvkitError(f"holidays: {country} has no region {region!r}. {suggestion(region, regions)}")
    return dict(holidays.country_holidays(country, subdiv=regions.get(region.upper()), years=year))


def holiday_name(code: str | None, day: date) -> str | None:
    """The name of the public holiday on that day, if it is one. Without a code no day is."""
    return None if code is None else holidays_in(str(code), day.year).get(date(day.year, day.month, day.day))


def is_holiday(code: str | None, day: date) -> bool:
    """Whether the day is a public holiday in that country or region."""
    return holiday_name(code, day) is not None
