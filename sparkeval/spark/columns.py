"""Users' column names, taken literally: dots, spaces and backticks are part of the name."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from pyspark.sql import Column, DataFrame, functions as F
from pyspark.sql.types import ArrayType, DataType, DoubleType, FloatType, MapType, StructField, StructType

from sparkeval.errors import InputError, listed, unknown

FRACTION = r"^-?[0-9]{1,20}\.[0-9]{1,18}(E1?[0-9])?$"


def quoted(name: str) -> str:
    """The name as a Spark SQL identifier."""
    return "`" + name.replace("`", "``") + "`"


def column(name: str) -> Column:
    """The top-level column with exactly this name."""
    return F.col(quoted(name))


def as_text(values: Column, kind: DataType) -> Column:
    """Cast to string so that equal values get equal text: -0.0 becomes 0.0, and NaN becomes NULL."""
    if isinstance(kind, FloatType | DoubleType):
        values = F.when(values == 0, F.abs(values)).when(~F.isnan(values), values)
    return values.cast("string")


def without_zero_fraction(text: Column) -> Column:
    """`7.0` as `7`, and any other text as it is. pandas turns integers into floats as soon as one is missing."""
    number = F.when(text.contains(".") & text.rlike(FRACTION), text.try_cast("decimal(38, 18)"))
    return F.coalesce(F.when(number % 1 == 0, number.cast("decimal(20, 0)").cast("string")), text)


def text_without_zero_fraction(text: str) -> str:
    """What `without_zero_fraction` gives, on the driver."""
    is_whole = re.fullmatch(FRACTION, text) and abs(Decimal(text)) < 10**20 and Decimal(text) == int(Decimal(text))
    return str(int(Decimal(text))) if is_whole else text


def find(frame: DataFrame, name: str) -> tuple[Column, StructField]:
    """The column that a user means by `name`, and its field in the schema.

    `name` is matched in any letter case, first as a column, then as a path into a struct (`customer.country`).
    Raises InputError if it is ambiguous or matches nothing.
    """
    return F.col(path_in_sql(frame, name)), _path(frame.schema, name)[-1]


def has_column(frame: DataFrame, name: str) -> bool:
    return bool(_path(frame.schema, name))


def path_in_sql(frame: DataFrame, name: str) -> str:
    """The quoted name of the column that `find` finds."""
    if not (path := _path(frame.schema, name)):
        raise unknown("column", name, frame.columns)
    return ".".join(quoted(field.name) for field in path)


def _path(schema: StructType, name: str) -> list[StructField]:
    matches = [field for field in schema if field.name.casefold() == name.casefold()]
    if len(matches) > 1:
        names = listed(field.name for field in matches)
        raise InputError(f"Spark cannot tell the columns {names} apart. Rename all but one of them.")
    if matches:
        return matches
    for field in schema:
        inside = name.casefold().startswith(field.name.casefold() + ".")
        if inside and isinstance(field.dataType, StructType):
            rest = _path(field.dataType, name[len(field.name) + 1 :])
            if rest:
                return [field, *rest]
    return []


def distinct_names(names: list[str], notes: list[str]) -> list[str]:
    """Add a numeric suffix to the names that are equal ignoring case, and append a note about that to `notes`."""
    uses, taken, chosen = Counter(name.casefold() for name in names), {name.casefold() for name in names}, []
    for name in names:
        new, number = name, 0
        while uses[name.casefold()] > 1 and new.casefold() in taken:
            number += 1
            new = f"{name}_{number}"
        taken.add(new.casefold())
        chosen.append(new)
    if changed := [(old, new) for old, new in zip(names, chosen, strict=True) if old != new]:
        notes.append(
            f"The columns {listed(old for old, _ in changed)} have the same name, letter case aside, "
            f"so they are called {listed(new for _, new in changed)}."
        )
    return chosen


def nested_fields(kind: DataType, prefix: str = "") -> Iterator[tuple[str, DataType]]:
    """The dotted path and the type of every value inside a type, through structs, arrays and the values of maps."""
    if isinstance(kind, StructType):
        for field in kind:
            yield from nested_fields(field.dataType, f"{prefix}.{field.name}" if prefix else field.name)
    elif isinstance(kind, ArrayType | MapType):
        yield from nested_fields(kind.elementType if isinstance(kind, ArrayType) else kind.valueType, prefix)
    else:
        yield prefix, kind
