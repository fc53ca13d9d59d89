"""Metrics from the labels that have come. To the engine, windows are slices."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, functions as F

from sparkeval.counts.plan import Key
from sparkeval.errors import InputError
from sparkeval.evaluation.assessment import assess, metrics_by_slice
from sparkeval.evaluation.estimates import NOT_PROBABILITIES, needs_probability
from sparkeval.evaluation.labels import Labels
from sparkeval.evaluation.request import Request, Scorer
from sparkeval.evaluation.scan import MOST_SLICES, assessors
from sparkeval.evaluation.slices import Slices, slice_names
from sparkeval.metrics import Metric
from sparkeval.monitoring.subject import LABEL, SCORE, WINDOW, Subject

NO_LABELS = "no row has a label yet"
FIGURES = ["value", "lower", "upper"]


def measured_whole(rows: DataFrame, subject: Subject) -> dict[str, list[float | None]]:
    """Each metric's value and interval over all of the labelled rows."""
    table = assess(_labelled(rows), _request(subject, Slices(), ())).tables["metrics"].set_index("metric")[FIGURES]
    return {
        str(name): [None if np.isnan(each) else each for each in own]
        for name, own in zip(table.index, table.to_numpy().tolist(), strict=True)
    }


def measured(
    rows: DataFrame, subject: Subject, slices: Slices, metrics: Sequence[Metric]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of `window_metrics` and of `window_slice_metrics`, with each window's key in WINDOW."""
    slicings = [(), *slices.slicings]
    crossed = Slices({**slices.columns, WINDOW: WINDOW}, [(WINDOW, *slicing) for slicing in slicings])
    request = _request(subject, crossed, metrics)
    sizes = [_sizes(rows, [slices.columns[name] for name in slicing], subject) for slicing in slicings]
    found = metrics_by_slice(_labelled(rows), request) if sizes[0]["rows"].any() else [None] * len(slicings)
    (model,) = assessors(request)
    tables = [_completed(*each, model.metrics) for each in zip(slicings, sizes, found, strict=True)]
    return tables[0], pd.concat(tables[1:], ignore_index=True) if slices.slicings else pd.DataFrame()


def withheld_where(condition: pd.Series[bool], table: pd.DataFrame, why: str) -> pd.DataFrame:
    """Rows of a metric table, with no figures where the condition holds."""
    return table.assign(
        **{name: table[name].mask(condition) for name in FIGURES}, note=table["note"].mask(condition, why)
    )


def _request(subject: Subject, slices: Slices, metrics: Sequence[Metric]) -> Request:
    return Request(
        task=subject.task,
        labels=Labels.numbered(LABEL, len(subject.classes)),
        scorers=[Scorer(SCORE, SCORE, subject.units)],
        slices=slices,
        thresholds={SCORE: subject.threshold},
        metrics=metrics,
    )


def _labelled(rows: DataFrame) -> DataFrame:
    return rows.where(F.col(LABEL).isNotNull() & F.col(SCORE).isNotNull())


def _sizes(rows: DataFrame, columns: Sequence[str], subject: Subject) -> pd.DataFrame:
    """For each window, or each slice of one, the counts that need no engine. Its index has the engine's keys."""
    score, keys = F.col(SCORE), [F.col(name).cast("string").alias(name) for name in (WINDOW, *columns)]
    figures = {"scored_rows": F.count("*"), "rows": F.count_if(F.col(LABEL).isNotNull() & score.isNotNull())}
    figures["labelled_share"] = F.count(LABEL) / F.count("*")
    if subject.task.has_threshold:
        figures["flagged_share"] = F.try_divide(
            F.count_if(score >= F.lit(subject.threshold)), F.count(score >= F.lit(subject.threshold))
        )
        figures["improbable"] = F.count_if(~score.between(0, 1) & F.lit(subject.units == "probability"))
    grouped = rows.groupBy(WINDOW, *columns).agg(*(each.cast("double").alias(name) for name, each in figures.items()))
    found = grouped.select(*keys, *figures).limit(MOST_SLICES + 1).toArrow()
    if len(found) > MOST_SLICES:
        raise InputError(
            f"The windows have more than {MOST_SLICES:,} slices in all, which is the limit. Slice by less."
        )
    index = pd.Index(list(zip(*(found[at].to_pylist() for at in range(len(keys))), strict=True)), tupleize_cols=False)
    table: pd.DataFrame = found.select(list(figures)).to_pandas()
    return table.set_axis(index)


def _completed(
    slicing: tuple[str, ...], sizes: pd.DataFrame, found: pd.DataFrame | None, metrics: Sequence[Metric]
) -> pd.DataFrame:
    """Every metric for every key of `sizes`, also where no row has a label, and then the counts of all rows."""
    keys: list[Key] = list(sizes.index)
    number, names = {key: at for at, key in enumerate(keys)}, [metric.name for metric in metrics]
    unlabelled = np.flatnonzero(sizes["rows"] == 0)
    waiting = pd.DataFrame({"at": unlabelled.repeat(len(names)), "metric": names * len(unlabelled)})
    is_count = waiting["metric"].isin(["rows", "positives"])
    parts = [
        waiting.assign(value=np.where(is_count, 0, np.nan), note=pd.Series(NO_LABELS, waiting.index).mask(is_count))
    ]
    if found is not None:
        parts.append(found.assign(at=[number[key] for key in found["key"]]).drop(columns="key"))
    for name in (name for name in ("scored_rows", "labelled_share", "flagged_share") if name in sizes):
        parts.append(pd.DataFrame({"at": range(len(keys)), "metric": name, "value": sizes[name].to_numpy()}))
    table = (
        pd.concat(parts, ignore_index=True).reindex(columns=["at", "metric", *FIGURES, "note"]).astype({"note": object})
    )
    at = table.pop("at").to_numpy(int)
    if "improbable" in sizes:
        withheld = (sizes["improbable"].to_numpy()[at] > 0) & table["metric"].isin(
            [m.name for m in metrics if needs_probability(m)]
        )
        table = withheld_where(withheld, table, NOT_PROBABILITIES)
    about = slice_names(slicing, [key[1:] for key in keys]) if slicing else pd.DataFrame(index=range(len(keys)))
    about[WINDOW] = [int(str(key[0])) for key in keys]
    return about.iloc[at].reset_index(drop=True).join(table)
