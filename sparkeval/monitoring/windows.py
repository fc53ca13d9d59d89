"""Windows of time. A window's key is its first day, counted from 1970, or for an hour its first second."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import reduce
from operator import or_
from zoneinfo import ZoneInfo

from pyspark.sql import Column, DataFrame, functions as F, types as T

from sparkeval.dataset.matching import ISO_DAY, WITH_ZONE
from sparkeval.errors import InputError
from sparkeval.spark.columns import find

HOUR, DAY = 3_600, 86_400
EPOCH = date(1970, 1, 1)
MOST_WINDOWS = 10_000
# Beyond this many separate stretches of windows, one range that holds them all is read.
MOST_STRETCHES = 20


@dataclass(frozen=True)
class Calendar:
    """A time with no zone is in UTC, and a date is a day in the `timezone`."""

    column: str
    every: str
    timezone: str

    def key(self, frame: DataFrame) -> Column:
        """Each row's window, or NULL if its time is missing, unreadable, or outside the years 1900 to 9998."""
        values, field = find(frame, self.column)
        if isinstance(field.dataType, T.DateType) and self.every == "hour":
            raise InputError(f"{self.column!r} holds dates, which have no hours. Set `every` to day, week or month.")
        if not isinstance(
            field.dataType, T.DateType | T.TimestampType | T.TimestampNTZType | T.StringType | T.NullType
        ):
            kind = field.dataType.simpleString()
            raise InputError(
                f"The time {self.column!r} holds {kind}. Give dates, times, or text like '2026-03-31 18:00'."
            )
        instant, day = self._instant_and_day(values, field.dataType)
        if self.every == "hour":
            key = F.unix_seconds(instant) - F.pmod(F.unix_seconds(self._local(instant)), F.lit(HOUR))
        else:
            key = F.unix_date(day if self.every == "day" else F.trunc(day, self.every)).cast("long")
        return F.when(F.year(day).between(1900, 9998), key)

    def span(self, key: int) -> tuple[datetime, datetime]:
        """A window's start and end, in UTC."""
        if self.every == "hour":
            return datetime.fromtimestamp(key, UTC), datetime.fromtimestamp(key + HOUR, UTC)
        first = EPOCH + timedelta(key)
        after = first + timedelta({"day": 1, "week": 7, "month": 31}[self.every])
        start, end = (first, after.replace(day=1) if self.every == "month" else after)
        return self._midnight(start), self._midnight(end)

    def near(self, frame: DataFrame, keys: Collection[int]) -> Column:
        """A condition that holds for at least these windows' rows, in a form that lets Delta skip other files."""
        values, field = find(frame, self.column)
        if not keys or not isinstance(field.dataType, T.DateType | T.TimestampType | T.TimestampNTZType):
            return F.lit(bool(keys))
        stretches = list(self._stretches(keys))
        stretches = stretches if len(stretches) <= MOST_STRETCHES else [(stretches[0][0], stretches[-1][1])]

        def literal(moment: datetime) -> Column:
            if isinstance(field.dataType, T.DateType):
                return F.lit(moment.astimezone(ZoneInfo(self.timezone)).date())
            zone = "Z" if isinstance(field.dataType, T.TimestampType) else ""
            return F.lit(f"{moment.replace(tzinfo=None)}{zone}").cast(field.dataType)

        return reduce(or_, (values.between(literal(start), literal(end)) for start, end in stretches))

    def _stretches(self, keys: Collection[int]) -> Iterator[tuple[datetime, datetime]]:
        (start, end), *later = map(self.span, sorted(keys))
        for next_start, next_end in later:
            if next_start > end:
                yield start, end
                start = next_start
            end = next_end
        yield start, end

    def _instant_and_day(self, values: Column, kind: T.DataType) -> tuple[Column, Column]:
        """Neither depends on the session's time zone."""
        if isinstance(kind, T.DateType):
            return F.lit(None), values
        if isinstance(kind, T.TimestampType | T.TimestampNTZType):
            instant = values if isinstance(kind, T.TimestampType) else _in_utc(values)
            return instant, self._day(instant)
        text = F.when(F.trim(values.cast("string")).rlike(ISO_DAY), F.trim(values.cast("string")))
        zoned = F.when(text.rlike(WITH_ZONE), text.try_cast("timestamp"))
        instant = zoned.otherwise(_in_utc(text.try_cast("timestamp_ntz")))
        return instant, F.when(text.contains(":"), self._day(instant)).otherwise(text.try_cast("date"))

    def _local(self, instant: Column) -> Column:
        return instant if self.timezone == "UTC" else F.from_utc_timestamp(instant, self.timezone)

    def _day(self, instant: Column) -> Column:
        return F.date_from_unix_date(F.floor(F.unix_seconds(self._local(instant)) / DAY).cast("int"))

    def _midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), ZoneInfo(self.timezone)).astimezone(UTC)


def _in_utc(zoneless: Column) -> Column:
    seconds = (zoneless - F.lit("1970-01-01").cast("timestamp_ntz")).cast("interval second").cast("decimal(20, 6)")
    return F.timestamp_seconds(seconds)
