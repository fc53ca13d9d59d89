"""Convert the columns of new rows to the features that a model was trained on, even if their types have changed."""

from collections.abc import Callable, Mapping, Sequence

from pyspark.sql import Column, DataFrame, functions as F, types as T

from sparkeval.dataset.values import (
    SECONDS_A_DAY,
    as_feature,
    as_number,
    is_array,
    malformed_numbers,
    reject_malformed_numbers,
    stored_as,
)
from sparkeval.errors import InputError
from sparkeval.ml.features.steps import Feature
from sparkeval.sources.options import ReadOptions
from sparkeval.sources.text.header import tidy
from sparkeval.sources.text.patterns import missing_words
from sparkeval.spark.columns import find

EXACT_DECIMAL = "decimal(38, 18)"
LARGEST_FLOAT = 3.4028234663852886e38
ISO_DAY = r"^\d{4}-\d\d?-\d\d?"
WITH_ZONE = r":\d\d(\.\d+)? ?[^\d .:]"
# Days, hours, minutes and seconds, first as pandas and Python print them, then in ISO 8601.
DURATION_FORMS = (
    r"^(?=.)(?:(-?\d+) days?,? ?\+?)?(?:(\d+):(\d\d):(\d\d(?:\.\d+)?))?$",
    r"^P(?=.*\d)(?:(-?\d+)D)?T?(?:(\d+)H)?(?:(\d+)M(?<=T.{1,40}))?(?:(\d+(?:\.\d+)?)S)?$",
)
# For error messages, by the type in training: what the column held then, and what to give now.
EXPECTED = {
    "number": ("numbers", "plain numbers, in the unit that they had then"),
    "time": ("dates or times", "those, or text like '2024-03-31 18:00:00'"),
    "duration": ("durations", "those, or text like '1 days 02:30:00', since a number does not say its unit"),
    "boolean": ("booleans", "true and false, or 1 and 0"),
    "array": ("arrays of numbers", "those, or text like '[0.5, 2]'"),
    None: ("numbers or dates", "those as they were then, or train the model again"),
}


def as_in_training(frame: DataFrame, levels: Mapping[Feature, Sequence[str]]) -> dict[Feature, Column]:
    """Each feature's value. `levels` maps every feature to its known values, which only categories have.

    Raises InputError if a column is missing, or has a value that cannot be converted. Only columns whose type has
    changed are scanned for such values. In a stream, such a value fails the query.
    """
    columns, invalid = {}, {}
    for feature, known in levels.items():
        value, field = find(frame, feature.name)
        if feature.kind == "category":
            matched, is_invalid = _category(feature, value, field, known), None
        else:
            matched, is_invalid = (_array if feature.kind == "array" else _number)(feature, value, field)
        columns[feature] = matched
        if is_invalid is not None:
            invalid[feature] = F.when(is_invalid, value.cast("string"))
    if frame.isStreaming:
        for feature, cell in (invalid | malformed_numbers(frame, list(levels))).items():
            before, after = _complaint(feature)
            error = F.raise_error(F.concat(F.lit(f"{before}'"), cell.substr(1, 80), F.lit(f"'{after}")))
            columns[feature] = F.when(cell.isNull(), columns[feature]).otherwise(error)
        return columns
    reject_malformed_numbers(frame, list(levels))
    _reject_invalid(frame, invalid)
    return columns


def _number(feature: Feature, value: Column, field: T.StructField) -> tuple[Column, Column | None]:
    """The value as a number and, if the conversion can fail, a condition that is true where it did."""
    given, trained = stored_as(field), feature.stored_as
    if trained is None and isinstance(field.dataType, T.TimestampNTZType):
        # Models from the first release, which record no column types, read such a time in the session's time zone.
        return as_number(value.cast("timestamp"), T.TimestampType()), None
    number, can_fail = as_feature(feature, value, field), False
    if given == "text" and not feature.was_text:
        number, can_fail = _from_text(F.trim(value), trained), True
    elif given != trained and {given, trained} & {"time", "duration"} and (given, trained) != ("time", None):
        number, can_fail = F.lit(None).cast("double"), True
    if trained == "boolean" and given != trained:
        number, can_fail = F.when(number.isin(0, 1), number), True
    if trained == "float" and given != trained:
        number = F.when(F.abs(number) <= LARGEST_FLOAT, number.cast("float")).otherwise(number)
    return number, number.isNull() & _is_present(value) if can_fail else None


def _array(feature: Feature, value: Column, field: T.StructField) -> tuple[Column, Column | None]:
    is_invalid = None
    if is_array(field.dataType) or not isinstance(field.dataType, T.AtomicType | T.NullType):
        numbers = as_feature(feature, value, field)
    else:
        numbers = F.from_json(value.cast("string"), "array<double>")
        is_invalid = numbers.isNull() & _is_present(value)
    return numbers.cast("array<float>") if feature.stored_as == "float" else numbers, is_invalid


def _category(feature: Feature, value: Column, field: T.StructField, levels: Sequence[str]) -> Column:
    """The value as a known level, allowing for a change of type: 7.0 matches `007`, and true matches `TRUE`."""
    text, given = as_feature(feature, value, field), stored_as(field)
    if not levels:
        return text
    known = F.lit(list(levels))
    # A text file's cells are trimmed, and a frame's are not.
    spellings = [(known, text), (F.lit(tidy(list(levels))), F.trim(text))]
    if not (feature.was_text and given == "text"):
        spellings.append((known.try_cast(f"array<{EXACT_DECIMAL}>"), text.try_cast(EXACT_DECIMAL)))
        spellings.append((F.lit([level.lower() for level in levels]), F.lower(text)))
    for kind in sorted({"boolean", "float"} & {given, feature.stored_as}, key=str):
        spellings.append((known.try_cast(f"array<{kind}>"), text.try_cast(str(kind))))
    readers: dict[str, Callable[[Column], Column]] = {"time": _days, "duration": _seconds_or_number}
    for kind, read in readers.items():
        if kind in (given, feature.stored_as):
            parsed = as_number(value, field.dataType) if given == kind else read(text)
            spellings.append((F.transform(known, read), parsed))
    return F.coalesce(*(F.get(known, F.array_position(*each).cast("int") - 1) for each in spellings), text)


def _from_text(text: Column, trained: str | None) -> Column:
    if trained in ("time", "duration"):
        return _days(text) if trained == "time" else _seconds(text)
    truth = F.when(F.lit(trained == "boolean") | F.lower(text).isin("true", "false"), text.try_cast("boolean"))
    return F.coalesce(text.try_cast("double"), truth.cast("double"), *([] if trained else [_days(text)]))


def _days(text: Column) -> Column:
    """Days since 1970 for an ISO 8601 date or time, which is in UTC unless it has a time zone."""
    zoned, plain = (as_number(text.try_cast(kind), kind) for kind in (T.TimestampType(), T.TimestampNTZType()))
    return F.when(text.rlike(ISO_DAY), F.when(text.rlike(WITH_ZONE), zoned).otherwise(plain))


def _seconds(text: Column) -> Column:
    def read(form: str) -> Column:
        parts = (F.regexp_extract(text, form, group).try_cast("decimal(24, 9)") for group in (1, 2, 3, 4))
        days, hours, minutes, seconds = (F.coalesce(part, F.lit(0)) for part in parts)
        return F.when(text.rlike(form), days * SECONDS_A_DAY + hours * 3600 + minutes * 60 + seconds)

    return F.coalesce(*map(read, DURATION_FORMS)).cast("double")


def _seconds_or_number(text: Column) -> Column:
    return F.coalesce(_seconds(text), text.try_cast("double"))


def _is_present(value: Column) -> Column:
    """Compared as text, because a column that is missing in a whole batch may have been given any type."""
    return ~F.trim(value.cast("string")).isin("", *missing_words(ReadOptions()).to_pylist())


def _reject_invalid(frame: DataFrame, invalid: Mapping[Feature, Column]) -> None:
    found = F.array(*invalid.values())
    row = frame.select(found.alias("found")).where(F.size(F.array_compact("found")) > 0).first() if invalid else None
    if row is None:
        return
    feature, example = next((feature, text) for feature, text in zip(invalid, row[0], strict=True) if text is not None)
    raise InputError(repr(example[:80]).join(_complaint(feature)))


def _complaint(feature: Feature) -> tuple[str, str]:
    """What to say before and after a value that cannot be converted."""
    held, wanted = EXPECTED.get("array" if feature.kind == "array" else feature.stored_as, EXPECTED["number"])
    return (
        f"The column {feature.name!r} held {held} in training, but here it holds ",
        f". Give {wanted}. If that means a missing value, say so with --missing.",
    )
