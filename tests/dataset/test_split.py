import numpy as np
import pandas as pd
import pytest

from sparkeval.dataset import split
from sparkeval.errors import InputError

RANDOM = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {
        "y": RANDOM.choice(3, 1000, p=[0.7, 0.27, 0.03]),
        "x": RANDOM.normal(size=1000),
        "branch": RANDOM.integers(0, 100, 1000),
        "day": RANDOM.integers(0, 200, 1000),
        "key": np.arange(1000),
    }
)


def folds(rows):
    return rows.set_index("row_id")["fold"].fillna(99).astype(int)


def with_table(rows):
    return TABLE.assign(fold=folds(rows).rename(int))


@pytest.fixture(scope="module")
def frame(spark):
    return spark.createDataFrame(TABLE)


@pytest.fixture(scope="module")
def plain(frame, dataset_of):
    return dataset_of(frame)[1]


def test_every_row_is_in_one_place_and_shares_are_right_to_a_row(plain):
    assert plain["row_id"].is_unique
    assert sorted(plain["f0"]) == sorted(TABLE["x"])
    counts = pd.crosstab(folds(plain).to_numpy(), plain["label"])
    assert (abs(counts.loc[99] - 0.2 * counts.sum()) <= 0.5).all()
    assert (np.ptp(counts.loc[:4].to_numpy(), axis=0) <= 1).all()
    assert np.ptp(counts.loc[:4].sum(axis="columns")) <= 1


@pytest.mark.parametrize("partitions", [2, 7])
def test_neither_order_nor_partitioning_matters(spark, dataset_of, plain, partitions):
    shuffled = spark.createDataFrame(TABLE.sample(frac=1, random_state=partitions)).repartition(partitions, "y")
    pd.testing.assert_frame_equal(dataset_of(shuffled)[1], plain)


def test_the_seed_matters(frame, dataset_of, plain):
    other = dataset_of(frame, {"seed": 8})[1]
    assert 0.1 < (folds(other).sort_index() == folds(plain).sort_index()).mean() < 0.25


@pytest.mark.parametrize("how", [{}, {"group": "branch"}, {"time": "day"}])
@pytest.mark.slow
def test_a_large_tables_plan_gives_the_same_split(frame, dataset_of, monkeypatch, how):
    small = dataset_of(frame, {"split": how})[1]
    monkeypatch.setattr(split, "ROWS_PER_PARTITION", 400)
    large = dataset_of(frame, {"split": how})[1]
    assert not large["row_id"].equals(small["row_id"])
    assert folds(large).to_dict() == folds(small).to_dict()


def test_many_columns_with_no_id_do_not_swamp_the_optimiser(spark, dataset_of, monkeypatch):
    monkeypatch.setattr(split, "ROWS_PER_PARTITION", 100)
    frame = spark.range(200).selectExpr("id % 2 AS y", *(f"randn({n}) AS x{n}" for n in range(30))).localCheckpoint()
    assert dataset_of(frame)[0].split_counts == {"train": [80, 80], "test": [20, 20]}


def test_identical_rows_are_spread(spark, dataset_of):
    rows = dataset_of(spark.range(1000).selectExpr("id % 2 AS y", "id % 8 AS x"))[1]
    assert rows["row_id"].is_unique
    assert rows["fold"].isna().groupby(rows["f0"]).mean().between(0.12, 0.28).all()


def test_a_group_is_on_one_side_and_in_one_fold(frame, dataset_of):
    dataset, rows = dataset_of(frame, {"split": {"group": "branch"}}, id="key")
    by_branch = with_table(rows).groupby("branch")["fold"]
    assert (by_branch.nunique() == 1).all()
    assert abs((by_branch.first() == 99).sum() - 20) <= 1
    assert dataset.notes["branch"] == "the split's group"


def test_a_time_split_looks_forward(frame, dataset_of):
    dataset, rows = dataset_of(frame, {"split": {"time": "day"}}, id="key")
    periods = with_table(rows).groupby("fold")["day"].agg(["min", "max", "size"])
    assert list(periods.index) == [-1, 0, 1, 2, 3, 4, 99]
    assert (periods["max"].to_numpy()[:-1] < periods["min"].to_numpy()[1:]).all()
    assert abs(periods["size"][99] - 200) < TABLE["day"].value_counts().max()
    assert dataset.forward


def test_a_time_held_as_text_splits_as_the_time_itself(frame, dataset_of):
    dated = frame.selectExpr("y", "x", "key", "string(date_add(date'2023-11-01', int(day))) AS day")
    as_text, as_number = (dataset_of(each, {"split": {"time": "day"}}, id="key")[1] for each in (dated, frame))
    assert folds(as_text).to_dict() == folds(as_number).to_dict()
    with pytest.raises(InputError, match="not like 2024-12-31, in 1,000 rows"):
        dataset_of(dated.selectExpr("y", "x", "date_format(day, 'dd/MM/yyyy') AS day"), {"split": {"time": "day"}})


def test_a_median_cut_is_learned_on_training_rows(frame, dataset_of):
    dataset, rows = dataset_of(frame, label="x", cut="median", id="key")
    table = with_table(rows).assign(high=rows.set_index("row_id")["label"].rename(int))
    assert dataset.classes == ["low", "high"]
    assert (table["high"] == (table["x"] > table["x"][table["fold"] != 99].median())).all()


def test_a_class_rarer_than_the_folds_is_kept_with_a_warning(spark, dataset_of, caplog):
    dataset, _ = dataset_of(spark.range(100).selectExpr("id < 3 AS y", "sin(id) AS x"))
    assert dataset.split_counts == {"train": [78, 2], "test": [19, 1]}
    assert "Some folds have no rows of class 'true'" in caplog.text


@pytest.mark.parametrize(
    ("rows", "label", "data", "message"),
    [
        (0, "id % 2", {}, "no rows"),
        (4, "id % 2", {}, "too few rows"),
        (50, "id = 0", {}, "class 'true' is in fewer than two"),
        (50, "1", {}, "two classes or more"),
        (50, "nullif(id % 3, 2)", {}, "missing in 16 rows"),
        (50, "1 + id % 2", {}, "1, 2. Say which of them is `positive`"),
        (50, "if(id < 9, 'yes', 'no')", {"positive": "Yes"}, "'no', 'yes', and none is the positive label 'Yes'"),
        (50, "id % 3", {"positive": 1}, "0, 1, 2, but a positive class allows only two labels"),
        (500, "id / 7", {}, "limit is 100 classes. Regression is not supported"),
        (50, "id / 7", {}, 'continuous. Regression is not supported.*cut = "median"'),
        (50, "id % 2", {"weight": "x"}, "weight 'x' is missing, negative or infinite in 25 rows"),
        (50, "id % 2", {"weight": "y"}, "0 in every training row of class '0'"),
        (50, "id % 2", {"id": "y"}, "must name one row"),
        (50, "id % 2", {"exclude": ["xx"]}, "Did you mean 'x'"),
        (50, "id % 2", {"features": ["x", "y"]}, "it is the label"),
    ],
)
def test_unfit_data_is_refused(spark, dataset_of, rows, label, data, message):
    with pytest.raises(InputError, match=message):
        dataset_of(spark.range(rows).selectExpr(f"{label} AS y", "id - 24.5 AS x"), **data)


def test_one_against_the_rest_with_missing_labels_dropped(spark, dataset_of):
    frame = spark.range(100).selectExpr("if(id < 10, double('nan'), id % 3) AS y", "sin(id) AS x")
    dataset, rows = dataset_of(frame, positive=1, one_vs_rest=True, drop_missing_labels=True)
    assert (dataset.unlabelled, len(rows), rows["label"].sum()) == (10, 90, 30)
    assert rows["label_text"].nunique() == 3
