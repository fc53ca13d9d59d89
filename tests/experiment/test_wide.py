"""A wide table's numbers share one array column, which must change nothing that a user sees."""

import numpy as np
import pandas as pd
import pytest

from sparkeval.dataset.profile import feature_tables
from sparkeval.experiment import plan
from sparkeval.experiment.saved import load_model
from sparkeval.ml.features import packing

pytestmark = pytest.mark.slow

MODELS = {"lda": {"kind": "lda", "features": {"outliers": "clip"}}, "boosted": {"kind": "xgboost"}}


def test_packed_numbers_give_the_same_scores_and_statistics(trained, spark, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.lognormal(size=(300, 4))).add_prefix("x").assign(id=range(300), constant=3)
    data = data.assign(
        flag=np.where(data["x0"] > 1, 1, np.nan), row_number=range(300), x1=data["x1"].mask(data["x2"] > 2)
    )
    data = data.assign(twins=random.choice([0.3, 0.1 + 0.2, 5], 300), kind=random.choice([*"abc"], 300))
    data["y"] = (data["x0"] + random.normal(size=300) > 1.2).astype(int)
    apart = trained(data, MODELS)
    monkeypatch.setattr(packing, "MOST_UNPACKED", 2)
    packed = trained(data, MODELS)
    assert [each.slot for each in packed.training.dataset.features] == [*range(6), None]
    for split in ("cv", "test"):
        pd.testing.assert_frame_equal(packed.scores[split], apart.scores[split], rtol=1e-9)
    for found, expected in zip(
        *(feature_tables(run.training.dataset).values() for run in (packed, apart)), strict=True
    ):
        pd.testing.assert_frame_equal(found, expected, rtol=1e-9)
    packed.save(tmp_path, {})
    test = packed.scores["test"]
    rows = spark.createDataFrame(test.filter(data.columns[::-1]))
    np.testing.assert_allclose(load_model(spark, f"{tmp_path}/lda").transform(rows).toPandas()["score"], test["by_lda"])


def test_a_wide_tables_folds_share_their_steps_unless_one_row_sways_a_feature(trained, monkeypatch):
    monkeypatch.setattr(plan, "FEW_ROWS", 1000)
    random = np.random.default_rng(0)
    even = pd.DataFrame(
        {"id": range(800), "x": random.random(800), "kind": [*"abcd"] * 200, "y": [0, 1, 1, 0, 1] * 160}
    )
    sparse, rare = even.assign(z=even["x"].where(even["x"] > 0.9, 0)), even.assign(kind=[*"abc"] * 260 + ["d"] * 20)
    planned, original = [], plan._fold_preparations
    monkeypatch.setattr(plan, "_fold_preparations", lambda *given: planned.append(original(*given)) or planned[-1])
    for data in (even, sparse, rare):
        trained(data, {"m": {"kind": "lda"}})
    assert list(map(bool, planned)) == [False, True, True]
