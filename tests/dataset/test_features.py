import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.sql.types import StringType

from sparkeval.dataset.building import cached_dataset
from sparkeval.dataset.labels import classes_of
from sparkeval.dataset.profile import feature_tables
from sparkeval.errors import InputError
from sparkeval.experiment.config import load_config
from sparkeval.ml.features.steps import FeatureSteps

KEPT = {
    "price": "cast(sin(id) AS decimal(9, 3))",
    "score": "float(cos(id))",
    "label": "id % 3 = 0",
    "fold": "date_add(date'2020-01-01', int(id))",
    "features": "array(sin(2 * id), 1)",
    "a.b": "if(id % 5 = 0, NULL, char(65 + id % 7))",
    "amount_paid": "pmod(hash(id), 10000000)",
    "store_id": "id % 11",
    "zip": "lpad(id % 37, 5, '0')",
    "flag": "if(id % 7 < 5, 1, NULL)",
    "visits": "string(id % 23)",
    "outcome_code": "id % 2 * 3 + id % 3",
}
LEFT_OUT = {
    "position": ("id + 1", "numbers the rows"),
    "PatientID": ("id div 2 * 7919", "its name"),
    "email": ("md5(string(id))", "its own value"),
    "same": ("4", "constant"),
    "nothing": ("NULL", "empty"),
    "no_arrays": ("cast(NULL AS array<int>)", "empty"),
    "tags": ("map('k', id)", "its type"),
}


@pytest.fixture(scope="module")
def table(spark):
    columns = KEPT | {name: value for name, (value, _) in LEFT_OUT.items()}
    columns["customer"] = "named_struct('age', 20 + id % 41, 'home', named_struct('city', string(id % 5)))"
    frame = spark.range(400).selectExpr("id % 2 AS y", *(f"{value} AS `{name}`" for name, value in columns.items()))
    return frame.withColumn("embedding", array_to_vector("features"))


@pytest.fixture(scope="module")
def dataset(table, dataset_of):
    return dataset_of(table, {"split": {"group": False}})[0]


def test_every_usual_type_is_a_feature(dataset):
    kinds = {feature.name: (feature.kind, feature.size) for feature in dataset.features}
    assert list(kinds) == [*KEPT, "customer.age", "customer.home.city", "embedding"]
    assert (kinds["embedding"], kinds["zip"], kinds["fold"]) == (("array", 2), ("category", 1), ("number", 1))


@pytest.mark.parametrize("name", LEFT_OUT)
def test_what_is_left_out_has_its_reason(dataset, name):
    assert LEFT_OUT[name][1] in dataset.notes[name]


def test_only_the_leak_is_pointed_out(dataset):
    assert [name for name, note in dataset.notes.items() if "gives the label away" in note] == ["outcome_code"]


def test_whole_numbers_as_text_are_pointed_out(dataset):
    assert [name for name, note in dataset.notes.items() if "whole numbers as text" in note] == ["visits"]


@pytest.mark.parametrize("outliers", ["report", "clip"])
def test_a_blank_flag_is_0(dataset, outliers):
    parts = dataset.preparation(FeatureSteps(scale="minmax", outliers=outliers)).parts
    (flag,) = (part for part in parts if part.feature.name == "flag")
    assert (flag.fill, flag.shift, flag.factor) == ([0], [0], [1])


def test_text_booleans_need_no_positive():
    data = load_config({"data": {"source": "t", "label": "y"}}).data
    assert classes_of({"True": 1, "FALSE": 2}, StringType(), data).names == ["FALSE", "True"]


def test_an_identifier_is_used_if_asked_for(table, dataset_of):
    dataset, _ = dataset_of(table, features=["position", "customer"], exclude=["customer.age"])
    assert [feature.name for feature in dataset.features] == ["position", "customer.home.city"]


def test_numbers_with_a_stray_word_are_refused_until_the_config_says_what_they_are(spark, dataset_of):
    frame = spark.range(200).selectExpr("id % 2 AS y", "if(id = 7, 'refused', string(id % 45)) AS age")
    with pytest.raises(InputError, match="'age' holds numbers, but for 'refused' in 1 of its rows"):
        dataset_of(frame)
    assert dataset_of(frame, numbers=["age"])[1]["f0"].isna().sum() == 1
    with pytest.raises(InputError, match=r"'age' holds '1,5'.*--missing"):
        dataset_of(frame.replace("15", "1,5"), numbers=["age"])


def test_arrays_of_unequal_length_are_refused(spark, dataset_of):
    with pytest.raises(InputError, match="'v' hold 1 to 3 numbers"):
        dataset_of(spark.range(50).selectExpr("id % 2 AS y", "sequence(0, id % 3) AS v"))


@pytest.mark.slow
def test_a_category_with_100_000_values_is_pooled(spark, dataset_of):
    dataset, _ = dataset_of(spark.range(300_000).selectExpr("hash(id) > 0 AS y", "'shop ' || id % 100000 AS shop"))
    assert len(dataset.preparation(load_config({"data": {"source": "t", "label": "y"}}).features).names) == 100
    assert "pooled" in dataset.notes["shop"]


@pytest.mark.parametrize("width", [3, 50])
def test_statistics_and_correlations_equal_pandas_on_the_training_rows(spark, width):
    random = np.random.default_rng(width)
    values = random.lognormal(size=(300, width))
    table = pd.DataFrame({"y": values[:, -1] > random.lognormal(size=300), "v": list(values), "id": range(300)})
    config = load_config({"data": {"source": "t", "label": "y", "id": "id"}})
    with cached_dataset(spark.createDataFrame(pa.table(table)), config) as dataset:
        tables = feature_tables(dataset)
        training = [int(row.row_id) for row in dataset.training.select("row_id").collect()]
    expected = pd.DataFrame(values[training], columns=[f"v[{index}]" for index in range(width)])
    stats = tables["feature_stats"].set_index("feature").loc[expected.columns]
    np.testing.assert_allclose(stats[["min", "q1", "median", "q3", "max"]].T, expected.quantile(np.linspace(0, 1, 5)))
    np.testing.assert_allclose(stats["std"], expected.std(ddof=0))
    np.testing.assert_allclose(stats["scaled_std"], 1)
    np.testing.assert_allclose(
        stats["label_correlation"], expected.corrwith(pd.Series(table["y"].to_numpy()[training]))
    )
    pairs = tables["correlations"].pivot(index="feature", columns="other", values="correlation")
    assert len(pairs) == min(width, 40)
    assert expected.columns[-1] in pairs
    np.testing.assert_allclose(pairs, expected.corr().loc[pairs.index, pairs.columns], atol=1e-12)


def test_signed_zeros_are_one_label_one_category_and_one_group(spark, dataset_of):
    zero = "if(id % 4 < 2, 0D, -0D)"
    columns = {"y": f"if(id % 2 = 0, {zero}, 1D)", "x": f"if(id % 3 = 0, {zero}, 2D)", "g": f"if(id < 8, {zero}, id)"}
    frame = spark.range(200).selectExpr("id", *(f"{value} AS {name}" for name, value in columns.items()))
    dataset, rows = dataset_of(frame, {"split": {"group": "g", "folds": 9}}, id="id", categories=["x"])
    assert dataset.classes == ["0.0", "1.0"]
    assert set(rows[dataset.features[0].column]) == {"0", "2"}
    assert rows[rows["row_id"].astype(int) < 8]["fold"].nunique(dropna=False) == 1
