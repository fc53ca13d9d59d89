"""The parts of the engine that run inside one task."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sparkeval.counts.chunks import groups_of
from sparkeval.counts.scores import WeightedScores, ascending, collapsed, concatenated, sorted_with_order
from sparkeval.counts.tally import MOST_OTHER_LABELS, Tally


@pytest.mark.parametrize("seed", range(5))
def test_collapsing_ties_in_stages_keeps_each_scores_weight_and_squared_weight(seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"score": random.integers(20, size=200) / 4, "weight": random.integers(1, 4, 200) / 2})
    rows.loc[:49, "weight"] = 1.0
    unweighted = WeightedScores(rows["score"][:50].to_numpy(copy=True))
    weighted = [WeightedScores(*rows[start : start + 75].to_numpy().T) for start in (50, 125)]
    parts = [collapsed(ascending(unweighted)), collapsed(ascending(weighted[0])), weighted[1]]
    found = collapsed(ascending(concatenated(parts)))
    expected = rows.assign(square=rows["weight"] ** 2).groupby("score").sum().reset_index()
    np.testing.assert_array_equal(np.column_stack(found), expected)


def test_crossed_groups_tell_a_missing_value_from_any_text():
    table = pa.table({"a": ["x", None, "None", "x", None], "b": [1, 1, 1, 2, 1]})
    keys, codes = groups_of(table, ("a", "b"))
    assert [keys[code] for code in codes] == [("x", "1"), (None, "1"), ("None", "1"), ("x", "2"), (None, "1")]
    assert len(keys) == 4


@pytest.mark.parametrize(("groups", "tolerance"), [(4_000, 0), (200_000, 0.05)])
def test_tallies_that_overlap_count_each_group_once(groups, tolerance):
    hashes = np.random.default_rng(0).integers(2**64, size=groups, dtype=np.uint64)
    tallies = [Tally(), Tally()]
    tallies[0].saw_groups(1, hashes[: groups * 2 // 3])
    tallies[1].saw_groups(1, hashes[groups // 3 :])
    assert Tally.total(tallies).groups(1) == pytest.approx(groups, rel=tolerance)


def test_a_class_is_remembered_after_any_number_of_other_labels():
    first, second = Tally(), Tally()
    first.saw_labels([], range(2 * MOST_OTHER_LABELS))
    second.saw_labels(["pos"], [])
    total = Tally.total([first, second])
    assert (total.classes, len(total.other_labels)) == ({"pos"}, MOST_OTHER_LABELS)


@pytest.mark.parametrize("size", [0, 1, 2, 255, 256, 5_000])
def test_the_order_of_scores_is_exact_down_to_their_last_bit(size):
    random = np.random.default_rng(size)
    extremes = [0.0, -0.0, 5e-324, -5e-324, np.inf, -np.inf, np.finfo(float).max]
    close = random.choice([-1, 1], size) * (1 + random.integers(300, size=size) * np.finfo(float).eps)
    values = random.choice(np.concatenate([np.repeat(extremes, size // 20 + 1), close, random.normal(size=size)]), size)
    order, ordered = sorted_with_order(values)
    assert sorted(order) == list(range(size))
    assert values[order].tolist() == ordered.tolist() == sorted(values)
