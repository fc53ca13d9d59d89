"""The engine's counts equal a count by hand, however the rows are cut into chunks and ranges."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sparkeval.counts import bundles, ranges, sampling
from sparkeval.counts.engine import count
from sparkeval.counts.plan import CountPlan, Ranking, Series
from sparkeval.metrics.precision_areas import step_effects
from sparkeval.metrics.ranking import placements
from sparkeval.spark.mapreduce import Emitted, collect_payloads

RANKINGS = (Ranking((("fine", 1),)), Ranking((("tied", 1),)))


@pytest.fixture(params=["one level", "bundles"])
def either_level(small_ranges, monkeypatch, request):
    if request.param == "bundles":
        monkeypatch.setattr(bundles, "MOST_IN_ONE_LEVEL", 1)


def rows_of(seed, size=3000):
    """One large group, many small ones, and one with no name."""
    random = np.random.default_rng(seed)
    y, shop = random.integers(2, size=size), np.where(random.random(size) < 0.7, 0, random.integers(40, size=size))
    fine = random.normal(y)
    rows = pd.DataFrame({"y": y, "fine": fine, "tied": fine.round(1), "w": random.integers(1, 5, size) / 4})
    return rows.assign(shop=[None if each == 1 else f"s{each}" for each in shop])


def in_spark(spark, rows, partitions=3):
    return spark.createDataFrame(pa.Table.from_pandas(rows, preserve_index=False)).repartition(partitions)


def curves(counted):
    """For each series, the rows of threshold, tp, fp, fn and tn that each of its ranges gives."""

    def curve(_, counts):
        return np.column_stack([counts.thresholds(), *counts.confusion(counts.thresholds())])

    found, tally, _ = counted.summarise(range(len(counted.plan.groupings)), curve)
    by_series = defaultdict(list)
    for series, points in found:
        by_series[series].append(points)
    return by_series, tally


def assert_counted(parts, rows, score, weights):
    points, thresholds = np.concatenate(parts), np.unique(rows[score])
    flagged, positive = rows[score].to_numpy() >= thresholds[:, None], rows["y"].to_numpy() == 1
    cells = (flagged & positive, flagged & ~positive, ~flagged & positive, ~flagged & ~positive)
    expected = np.column_stack([thresholds, *(cell @ weights for cell in cells)])
    np.testing.assert_array_equal(points[points[:, 0].argsort()], expected)


@pytest.mark.parametrize(("seed", "weight", "partitions"), [(0, None, 1), (1, "w", 3), (2, None, 7)])
def test_every_threshold_of_every_series_is_counted_exactly(spark, either_level, seed, weight, partitions):
    rows, plan = rows_of(seed), CountPlan("y", (0, 1), RANKINGS, ((), ("shop",)), weight)
    with count(in_spark(spark, rows, partitions), plan) as counted:
        by_series, tally = curves(counted)
    assert (tally.rows, tally.groups(1), len(by_series)) == (len(rows), 40, 2 * 41)
    assert len(by_series[0, 0, ()]) > 5 and len(by_series[0, 1, ("s0",)]) > 5
    for (ranking, _, key), parts in by_series.items():
        own = rows[rows["shop"].fillna("") == (key[0] or "")] if key else rows
        assert_counted(parts, own, ["fine", "tied"][ranking], own[weight].to_numpy() if weight else np.ones(len(own)))


def test_repeated_rows_are_counted_by_spark_with_the_same_result(spark, either_level):
    rows = rows_of(3)[["y", "tied"]].round()
    frame = in_spark(spark, rows)
    assert sampling.if_heavily_tied(sampling.draw(frame.select("tied")))
    with count(frame, CountPlan("y", (0, 1), RANKINGS[1:])) as counted:
        by_series, tally = curves(counted)
    assert tally.rows == len(rows)
    assert_counted(by_series[0, 0, ()], rows, "tied", np.ones(len(rows)))


def test_unusable_rows_and_other_labels_are_tallied(spark):
    rows = pd.DataFrame(
        {"y": [1, 0, 2, None, 1, 0], "fine": [0.9, 0.1, 0.5, 0.2, None, None], "w": [1, 1, 1, 1, 1, -1.0]}
    )
    with count(in_spark(spark, rows), CountPlan("y", (0, 1), RANKINGS[:1], weight="w")) as counted:
        by_series, tally = curves(counted)
    assert (tally.rows, tally.dropped, tally.faults) == (3, 3, {"y": 1, "fine": 2, "w": 1})
    assert (tally.classes, tally.other_labels) == ({0, 1}, {2})
    assert_counted(by_series[0, 0, ()], rows[:3], "fine", np.ones(3))


def test_a_grouping_with_too_many_groups_is_reported_and_the_others_are_counted(spark):
    plan = CountPlan("y", (0, 1), RANKINGS[:1], ((), ("shop",)), most_groups=5)
    with count(in_spark(spark, rows_of(4)), plan) as counted:
        by_series, tally = curves(counted)
    assert (tally.overflowing, list(by_series)) == ({1}, [(0, 0, ())])


@pytest.mark.parametrize(("score", "weight"), [("tied", "w"), ("fine", None)])
def test_each_row_gets_its_own_effects_whatever_range_it_went_to(spark, either_level, score, weight):
    rows = rows_of(5, 1_500).assign(w=lambda rows: rows["w"] - 0.25)
    plan = CountPlan("y", (0, 1), (Ranking(((score, 1),)),), weight=weight, kept=(score,))

    def listed(kept, returns):
        chunk = kept.chunk
        sides = {positive: chunk.scores[score][chunk.classes == positive] for positive in (False, True)}
        yield Emitted(
            0, {0: [(side, own, returns.effects(Series(0, 0, ()), side, own)) for side, own in sides.items()]}
        )

    with count(in_spark(spark, rows), plan) as counted:
        summarised = counted.summarise([0], lambda *_: None, lambda _, each: [placements(each), step_effects(each)])
        found = [
            side for chunk in collect_payloads(counted.over_chunks(listed, [summarised.returned])) for side in chunk
        ]
    scores, y, w = rows[score].to_numpy(), rows["y"].to_numpy(), rows[weight].to_numpy() if weight else np.ones(1_500)
    reached = scores >= scores[:, None]
    flagged = np.maximum(reached @ w, 1e-9)
    precision = reached @ (w * y) / flagged
    assert sum(len(own) for _, own, _ in found) == len(rows)
    for positive, own, effects in found:
        weighs = np.isin(own, scores[(w > 0) & (y == positive)])
        own, sign = own[weighs], 1 if positive else -1
        placed = (1 + sign * np.sign(own[:, None] - scores)) / 2 @ (w * (y != positive))
        moved = (own[:, None] >= scores) @ (w * y * (1 - precision if positive else precision) / flagged)
        at_own = (scores >= own[:, None]) @ (w * y) / ((scores >= own[:, None]) @ w)
        np.testing.assert_allclose(effects[:, weighs], [placed, moved + positive * at_own], atol=1e-9)


def test_beyond_some_thousands_of_ranges_pieces_grow_no_faster_than_the_rows(spark, monkeypatch):
    """With 200 rows in a chunk and about 50 in a range, these few rows are cut as billions would be."""
    monkeypatch.setattr(sampling, "SAMPLE_RATE", 1.0)
    monkeypatch.setattr(ranges, "FEWEST_PER_RANGE", 50)
    monkeypatch.setattr(ranges, "MOST_PER_RANGE", 50)

    def blocks(size, most_in_one_level):
        monkeypatch.setattr(bundles, "MOST_IN_ONE_LEVEL", most_in_one_level)
        rows = rows_of(6, size)
        with count(in_spark(spark, rows, size // 200), CountPlan("y", (0, 1), RANKINGS[:1])) as counted:
            assert_counted(curves(counted)[0][0, 0, ()], rows, "fine", np.ones(size))
            return counted._by_range(0).count() + (
                counted.blocks.where("stream = 0").count() if counted.bundlings else 0
            )

    assert blocks(4_000, 100) == 20 * 80
    assert blocks(4_000, 10) <= 20 * 9 + 81 * 9
