"""Which columns can be features, by their type and their role in the config."""

from collections.abc import Iterator, Sequence

from pyspark.sql import DataFrame, types as T

from sparkeval.dataset.config import DatasetConfig
from sparkeval.dataset.values import TEXT_TYPES, TIME_TYPES, is_array, stored_as
from sparkeval.errors import InputError
from sparkeval.ml.features.steps import Feature, FeatureKind
from sparkeval.progress import log
from sparkeval.spark.columns import find

MOST_FEATURE_COLUMNS = 5_000
THE_LABEL = "the label"


def candidate_features(frame: DataFrame, config: DatasetConfig) -> tuple[list[Feature], dict[str, str]]:
    """The columns that can be features, and for each other column the reason why it is left out.

    An array's size is not known yet. Raises InputError if a named column is missing or cannot be a feature.
    """
    data, fields = config.data, dict(leaf_fields(frame.schema))
    types = {name: field.dataType for name, field in fields.items()}

    def named(names: Sequence[str | None]) -> list[str]:
        return [leaf for name in names if name is not None for leaf in _leaves_of(frame, name, list(types))]

    never: dict[str, Sequence[str | None]] = {THE_LABEL: [data.label], "the id": [data.id], "excluded": data.exclude}
    unless_asked = {"the weight": [data.weight], "the split's group": [config.split.group]}
    unless_asked["the split's time"] = [config.split.time]
    roles = {leaf: role for role, names in (unless_asked | never).items() for leaf in named(names)}
    asked, numbers, categories = named(data.features or []), named(data.numbers), named(data.categories)
    features: list[Feature] = []
    left_out = {}
    for name in dict.fromkeys([*asked, *types]):
        kind = feature_kind(types[name], name in numbers, name in categories)
        role = roles.get(name)
        if name in asked and (kind is None or role in (THE_LABEL, "the id")):
            raise InputError(f"{name!r} cannot be a feature: it is {role if kind else types[name].simpleString()}.")
        if role in never or (role and name not in asked):
            left_out[name] = str(role)
        elif asked and name not in asked:
            left_out[name] = "not among the features"
        elif kind is None:
            left_out[name] = f"its type, {types[name].simpleString()}, is neither number nor category"
            log.warning("Left out %r: %s", name, left_out[name])
        else:
            stored = stored_as(fields[name])
            features.append(Feature(name, f"f{len(features)}", kind, was_text=stored == "text", stored_as=stored))
    if len(features) > MOST_FEATURE_COLUMNS:
        raise InputError(
            f"There are {len(features):,} feature columns, and the limit is {MOST_FEATURE_COLUMNS:,}. "
            "Put the numbers in one array column."
        )
    return features, left_out


def leaf_fields(schema: T.StructType, prefix: str = "") -> Iterator[tuple[str, T.StructField]]:
    """Every column's name and field, with a struct's fields named `struct.field`."""
    for field in schema:
        if isinstance(field.dataType, T.StructType):
            yield from leaf_fields(field.dataType, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field


def _leaves_of(frame: DataFrame, name: str, known: list[str]) -> list[str]:
    if isinstance(find(frame, name)[1].dataType, T.StructType):
        return [leaf for leaf in known if leaf.casefold().startswith(f"{name.casefold()}.")]
    return [leaf for leaf in known if leaf.casefold() == name.casefold()]


def feature_kind(kind: T.DataType, number: bool = False, category: bool = False) -> FeatureKind | None:
    """What a column of this type can be. `number` or `category` says that the user wants it read so."""
    if is_array(kind):
        return "array"
    if isinstance(kind, TEXT_TYPES):
        return "number" if number else "category"
    if isinstance(kind, (T.NumericType, T.BooleanType, T.NullType, T.DayTimeIntervalType, *TIME_TYPES)):
        return "category" if category else "number"
    return None
