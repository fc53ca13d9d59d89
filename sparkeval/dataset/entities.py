"""Infer the column that identifies a customer, patient or other entity, so that the split keeps its rows together."""

import re
from collections.abc import Sequence

import pandas as pd
from pyspark.sql import Column, DataFrame, functions as F, types as T

from sparkeval.dataset.candidates import leaf_fields
from sparkeval.dataset.config import DatasetConfig
from sparkeval.dataset.identifiers import ID_WORD, INDEX_WORD, MANY_IDS, SERIAL_WORD
from sparkeval.dataset.values import TEXT_TYPES
from sparkeval.errors import listed
from sparkeval.progress import log
from sparkeval.spark.columns import as_text, find

_SUFFIX = r"[\W_]?(id|uuid|key|no|nr|num|number|name|code|ref)?"
PERSON_WORD = re.compile(
    rf"(?i)(.*\.)?(cust|customer|client|user|patient|person|member|participant|household|account|e-?mail){_SUFFIX}"
)
THING_WORD = re.compile(rf"(?i)(.*\.)?(subject|device|session|employee|student|speaker|player|machine|case){_SUFFIX}")
# Text such as C-0042, a UUID or an email address.
CODE = re.compile(r"(?=.*[A-Za-z])(?=.*\d.*\d|.*@)\S+")
INSPECTED_ROWS = 100
# With fewer values, a column is a category, and could not fill the test set and the folds.
FEWEST_ENTITIES = 20
# A few repeats, as from a placeholder value, are too few to affect a metric.
FEWEST_REPEATED, SHARE_REPEATED = 3, 0.01
# The kappa above which rows that share a value nearly always share their label.
SAME_LABEL_KAPPA = 0.8


def with_group(source: DataFrame, config: DatasetConfig) -> DatasetConfig:
    """The config with a repeated identifier as the split's group, unless it sets `group` itself or splits by time."""
    if config.split.group is not None or not (names := _id_candidates(source, config)):
        return config
    repeats = _repeats(source, names, config.data.label)
    entities = [name for name in repeats.index if _is_entity(name, repeats.loc[name])]
    if not entities:
        return config
    if config.split.time:
        log.warning(
            "Rows share a %s, and a time split can put the same one in both training and test. The figures then "
            "include ones seen in training. To test on new ones only, split by `group` instead.",
            listed(entities),
        )
        return config
    group = _widest(source, entities, repeats)
    log.warning(
        "%r repeats (%s values in %s rows), so it is the split's group: rows that share it stay on one side and in "
        "one fold. Under [split], `group` names another column, and group = false splits by row.",
        group,
        *(f"{repeats[figure][group]:,.0f}" for figure in ("values", "rows")),
    )
    return config.grouped_by(group)


def group_key(source: DataFrame, name: str) -> Column:
    """The column as text, which is NULL where it is missing, NaN or blank."""
    value, field = find(source, name)
    text = as_text(value, field.dataType)
    return F.when(F.trim(text) != "", text)


def is_named_as_id(name: str) -> bool:
    return bool(ID_WORD.search(name) or PERSON_WORD.fullmatch(name) or THING_WORD.fullmatch(name))


def _id_candidates(source: DataFrame, config: DatasetConfig) -> list[str]:
    """Columns with no other role whose name or values look like an id. Excluded ones count too: rows still share it."""
    data = config.data
    roles = [data.label, data.id, data.weight, config.split.time, *(data.features or []), *data.categories]
    with_role = {name.casefold() for name in [*roles, *data.numbers] if name}
    usable = (*TEXT_TYPES, T.NumericType, T.BinaryType)
    kinds = {name: each.dataType for name, each in leaf_fields(source.schema) if isinstance(each.dataType, usable)}
    names = [name for name in kinds if name.casefold() not in with_role and not INDEX_WORD.fullmatch(name)]
    ids = {name for name in names if is_named_as_id(name) or SERIAL_WORD.search(name)}
    # These depend on their values: text with another name must be codes, and an `account` of 12.50 is an amount.
    to_inspect = [name for name in names if isinstance(kinds[name], T.FractionalType if name in ids else TEXT_TYPES)]
    first = source.select([find(source, name)[0] for name in to_inspect]).head(INSPECTED_ROWS) if to_inspect else []
    for index, name in enumerate(to_inspect):
        values = [row[index] for row in first if row[index]]
        if name in ids and any(value % 1 > 0 for value in values):
            ids.remove(name)
        elif name not in ids and values and all(map(CODE.fullmatch, values)):
            ids.add(name)
    return [name for name in names if name in ids]


def _repeats(source: DataFrame, names: Sequence[str], label: str) -> pd.DataFrame:
    """For each column: `rows`, distinct `values`, `repeated` values, and the `kappa` of labels that share a value."""
    # The extra last column is constant, so its rate of agreement between labels is the rate expected by chance.
    values = F.posexplode(F.array(*(group_key(source, name) for name in names), F.lit("")))
    cells = source.select(values, group_key(source, label).alias("label")).dropna().groupBy("pos", "col", "label")
    count, rows = F.col("count").cast("double"), F.col("rows")
    sums = F.sum(count).alias("rows"), F.sum(count * (count - 1)).alias("agreeing")
    by_value = cells.count().groupBy("pos", "col").agg(*sums)
    by_column = by_value.groupBy("pos").agg(
        F.sum(rows).alias("rows"),
        F.count("*").alias("values"),
        F.count_if(rows > 1).alias("repeated"),
        F.try_divide(F.sum("agreeing"), F.sum(rows * (rows - 1))).alias("agreement"),
    )
    found: pd.DataFrame = by_column.toArrow().to_pandas().set_index("pos").reindex(range(len(names) + 1))
    chance = found["agreement"].iloc[-1]
    return found.iloc[:-1].set_axis(list(names)).assign(kappa=lambda each: (each["agreement"] - chance) / (1 - chance))


def _is_entity(name: str, found: pd.Series[float]) -> bool:
    """A less telling name needs more evidence: a `store_id` with 30 values is a category, and so is a postcode."""
    values = found["values"]
    if not (values >= FEWEST_ENTITIES and found["repeated"] >= max(FEWEST_REPEATED, SHARE_REPEATED * values)):
        return False
    many, same_label = values > min(MANY_IDS, found["rows"] / 2), found["kappa"] >= SAME_LABEL_KAPPA
    return bool(PERSON_WORD.fullmatch(name) or same_label or (many and is_named_as_id(name)))


def _widest(source: DataFrame, entities: Sequence[str], repeats: pd.DataFrame) -> str:
    """The entity that says most about the label, or a wider one that contains it, as a household contains people."""
    group = max(entities, key=lambda name: repeats["kappa"].fillna(0)[name])
    for name in sorted(entities, key=lambda name: -repeats["values"][name]):
        if repeats["values"][name] < repeats["values"][group] and _lies_within(source, group, name):
            group = name
    if crossed := [name for name in entities if name != group and not _lies_within(source, name, group)]:
        log.warning("Rows also share a %s, which can be on both sides: a split has one group.", listed(crossed))
    return group


def _lies_within(source: DataFrame, inner: str, outer: str) -> bool:
    """Whether rows that share `inner` always share `outer`."""
    pairs = source.select(group_key(source, inner).alias("inner"), group_key(source, outer).alias("outer"))
    same = (F.count("outer") == F.count("*")) & (F.min("outer") == F.max("outer"))
    return pairs.dropna(subset="inner").groupBy("inner").agg(same.alias("same")).where("NOT same").isEmpty()
