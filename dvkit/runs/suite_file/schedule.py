"""The `schedule:` of a suite."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import BeforeValidator, Field, field_validator

from dvkit.models import Duration, Model

NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


class Schedule(Model):
    """When `dvkit schedule` runs the suite. A cron line alone is short for `{cron: LINE}`."""

    cron: str
    """Minute, hour, day of the month, month and weekday, in the suite's time zone."""
    timeout: Duration = Field(default=timedelta(hours=1), gt=timedelta())
    """A run that takes longer is ended, and reported as one that could not run."""
    retry: Duration = Field(default=timedelta(minutes=15), gt=timedelta())
    """The wait before returning to a pending date, a run that broke, or a delivery that failed."""
    catch_up: int = Field(default=7, ge=1, le=1000)
    """The most runs that are made after a pause; the latest are chosen."""
    template: str | None = None
    """The notebook template of the report, as in `dvkit report --template`."""
    period: Literal["week", "month", "quarter", "year"] | None = None
    """Each run checks the last such period that is over, as `dvkit report --period` does."""

    @field_validator("cron")
    @classmethod
    def _is_cron_line(cls, line: str) -> str:
        line = NICKNAMES.get(line.strip().lower(), line)
        advice = 'Give minute, hour, day, month and weekday, such as "0 7 * * *"'
        # Schedulers disagree on whether a sixth field is the second or the year.
        if len(line.split()) != 5:
            raise ValueError(f"{line} does not have five fields. {advice}")
        try:
            next(CronSim(line, datetime.now(UTC)))
        except CronSimError as error:
            raise ValueError(f"{line} is not a cron line ({str(error).lower()}). {advice}") from None
        except StopIteration:
            raise ValueError(f"{line} never comes. {advice}") from None
        return line

    def times_after(self, moment: datetime, zone: ZoneInfo) -> Iterator[datetime]:
        """The times of the runs that follow, in UTC, where a repeated hour still compares rightly."""
        times = (time.astimezone(UTC) for time in CronSim(self.cron, moment.astimezone(zone)))
        return (time for time in times if time > moment)


def _long_form(given: Any) -> Any:
    return given if isinstance(given, dict | Schedule) else {"cron": given}


ScheduleLike = Annotated[Schedule, BeforeValidator(_long_form)]
