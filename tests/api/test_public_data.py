"""Public tables as they were published, with a config that names little more than the label."""

import pytest

from sparkeval.dataset.building import cached_dataset
from sparkeval.experiment.config import load_config
from sparkeval.lake import Lake
from sparkeval.sources.reading import read_source

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("file", "data", "rows", "features", "identifiers"),
    [
        ("ordinary/adult.csv", {"label": "_c14", "positive": ">50K"}, [24_720, 7_841], 14, []),
        ("ordinary/bank.csv", {"label": "y", "positive": "yes"}, [4_000, 521], 16, []),
        ("ordinary/german.csv", {"label": "_c20", "positive": 2}, [700, 300], 20, []),
        ("ordinary/wdbc_kaggle.csv", {"label": "diagnosis", "positive": "M"}, [357, 212], 30, ["id"]),
        ("studies/wdbc.data", {"label": "_c1", "positive": "M"}, [357, 212], 30, ["_c0"]),
        ("studies/Raisin_Dataset.xlsx", {"label": "Class", "positive": "Besni"}, [450, 450], 7, []),
    ],
)
def test_the_classes_and_features_are_the_published_ones(
    spark, public_data, lake, file, data, rows, features, identifiers
):
    config = load_config({"data": {"source": public_data / file, **data}})
    with cached_dataset(read_source(config.data.source, Lake(lake)).frame, config) as dataset:
        assert [sum(counts) for counts in zip(*dataset.split_counts.values(), strict=True)] == rows
        assert len(dataset.features) == features
        assert [name for name, note in dataset.notes.items() if note != "the label"] == identifiers


@pytest.mark.parametrize(
    ("file", "data", "identifier", "auc"),
    [
        ("studies/shipping.csv", {"label": "Reached.on.Time_Y.N"}, "ID", 0.72),
        ("ordinary/telco_churn.csv", {"label": "Churn", "positive": "Yes"}, "customerID", 0.845),
    ],
)
def test_from_a_file_to_the_lake_without_its_identifier(public_data, stored_run, file, data, identifier, auc):
    models = {"logistic": {"kind": "logistic_regression"}}
    found = stored_run(
        {"data": {"source": public_data / file, **data}, "split": {"folds": 2}, "models": models}, identifier
    )
    assert "looks like an identifier" in found.feature_stats.query("not used").set_index("feature")["note"][identifier]
    assert found.values["logistic", "cv", "roc_auc"] == pytest.approx(auc, abs=0.015)
