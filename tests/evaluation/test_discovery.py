"""`discover` finds a planted weak spot, and nothing in noise."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sparkeval
from sparkeval.counts.chunks import Chunk, KeptChunk
from sparkeval.evaluation import bands as banding, discovery
from sparkeval.evaluation.grouped import Decider
from sparkeval.metrics.design_effects import InfluenceSums

PLANS = ["basic", "it's ${a} \\ b", "plus", "team"]


def table(size, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=size)
    columns = {
        "y": y,
        "s": np.where(random.random(size) < 0.1, 1 - y, y) * 0.5 + 0.5 * random.random(size),
        "age": random.integers(18, 80, size),
        "the `plan`": random.choice([*PLANS, None], size),
        "spend": np.where(random.random(size) < 0.3, 0, random.lognormal(3, 1, size)).astype("float32"),
        "paid": random.random(size) < 0.5,
        "seen": pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(random.integers(10**13, size=size), "us"),
    }
    rows = pd.DataFrame(columns | {f"x{n}": random.normal(size=size) for n in range(4)})
    return rows.assign(
        day=rows["seen"].dt.date, local=rows["seen"].dt.tz_localize(None), w=random.uniform(0.5, 2, size)
    )


def test_a_planted_spot_is_found_and_its_condition_selects_it(spark):
    rows = table(20_000)
    planted = (rows["age"] >= 50) & (rows["the `plan`"] == PLANS[1]) & (rows["x0"] < 0)
    frame = spark.createDataFrame(rows.assign(s=rows["s"].mask(planted, rows["x1"].rank(pct=True)), planted=planted))
    result = sparkeval.evaluate(frame.drop("planted").repartition(3), "y", "s", weight="w", discover=True)
    (found,) = result.to_pandas("found_slices").to_dict("records")
    selected = frame.where(found["condition"]).toPandas()["planted"]
    assert selected.sum() > 0.9 * max(len(selected), planted.sum())
    assert found["rows"] == pytest.approx(len(selected) / 2, rel=0.1) and found["lower"] < 0.5 < found["upper"]
    assert found["overall"] == pytest.approx(result.value("error_rate"), abs=0.01)


def test_any_range_of_bands_is_written_as_sql_that_selects_exactly_its_rows(spark):
    rows = table(600).drop(columns=["x1", "x2", "x3", "w"])
    frame = spark.createDataFrame(rows).selectExpr(
        "*",
        "CASE WHEN age < 25 THEN double('nan') WHEN age < 70 THEN x0 END AS odd",
        "IF(paid, seen, TIMESTAMP '9999-12-31 23:59:59.999999') AS valid_to",
    )
    searched = banding.searched_columns(frame, frame.columns, strict=True)
    narrowed, random, conditions, counts = frame.select(*searched.values()), np.random.default_rng(0), [], []
    values = narrowed.toArrow()
    for bands in banding.bands_of(narrowed, list(searched), None):
        own = bands.of(values[bands.searched.column])
        for start, end in [*random.permutation(bands.ranges().T)[:6], bands.ranges()[:, -1]]:
            conditions.append(f"count_if({bands.sql(start, end)})")
            counts.append(((own >= start) & (own < end)).sum())
    assert list(frame.selectExpr(*conditions).first()) == counts


def confirmed(rows, seed):
    """The whole search, on one chunk and without Spark."""
    kinds = {"age": "integer", "the `plan`": "text", "paid": "boolean"} | {f"x{n}": "number" for n in range(3)}
    values = pa.table(rows[list(kinds)].astype({"the `plan`": object}))
    bands = [
        banding._bands(banding.SearchedColumn(name, name, kind), values[name].drop_null())
        for name, kind in kinds.items()
    ]
    chunk = Chunk(rows["y"].to_numpy(), {"s": rows["s"].to_numpy()}, None, None)
    kept, decider = KeptChunk(seed, chunk, [], None, banding.banded(bands, values)), Decider("s", partial(np.less, 0.5))
    (spots,) = discovery.searched_spots(SimpleNamespace(sum_over_chunks=lambda work: work(kept)), bands, [decider], 1)

    def sums(spot):
        (own,) = discovery.on_other_half(decider, spot).of(kept)
        weights = np.bincount(own.cells, minlength=2)[:, None] * 1.0
        return InfluenceSums((), weights.sum(axis=0), weights, weights, np.empty((0, 1)))

    return spots and len(discovery.confirmed_rows(bands, spots, list(map(sums, spots)), sums(frozenset())))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_nothing_is_found_in_at_least_95_percent_of_trials_of_pure_noise():
    assert sum(bool(confirmed(table(2_000, seed), seed)) for seed in range(100)) <= 5


def test_a_few_bad_customers_are_no_weak_spot_once_they_are_groups(spark):
    rows = table(4_000)
    customer = np.arange(len(rows)) // 100
    bad = customer % 8 == 0
    rows = rows.assign(customer=customer, s=rows["s"].mask(bad, 1 - rows["s"]), trait=rows["x0"][customer].to_numpy())
    by_row, by_group = (sparkeval.evaluate(rows, "y", "s", discover="trait", group=each) for each in (None, "customer"))
    assert len(by_row.to_pandas("found_slices")) > 0 == len(by_group.to_pandas("found_slices"))


@pytest.mark.parametrize(("name", "message"), [("y", "cannot search the label"), ("agee", "Did you mean 'age'")])
def test_a_column_that_cannot_be_searched_is_named(spark, name, message):
    with pytest.raises(sparkeval.InputError, match=message):
        sparkeval.evaluate(table(10), "y", "s", discover=name)
