"""Features that floating point makes awkward: rounding noise, and huge values."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sparkeval.errors import InputError
from sparkeval.experiment.saved import load_model

pytestmark = pytest.mark.slow

MODELS = {
    "logistic": {"kind": "logistic_regression", "params": {"regParam": 0.01}, "features": {"scale": "none"}},
    "tree": {"kind": "decision_tree", "params": {"maxDepth": 3}},
    "qda": {"kind": "qda", "features": {"scale": "minmax"}},
    "bayes": {"kind": "naive_bayes", "features": {"pca": 7}},
}


@pytest.fixture(scope="module")
def run(trained):
    random = np.random.default_rng(0)
    y, x = np.arange(200) % 2, random.normal(size=(200, 2))
    # The noise follows the label, so any model that can see it will use it.
    noise = np.where(y, 0.3, 0.1 + 0.2)
    data = pd.DataFrame({"id": range(200), "y": y, "noise": noise, "kind": random.choice([*"abc"], 200)})
    data["twins"] = np.where(x[:, 0] > 1, 5, noise)
    data["huge"] = np.where(np.arange(200) % 20 < 2, np.finfo(float).max, x[:, 0] + y)
    data["v"] = list(np.column_stack([noise, np.where(np.arange(200) % 50, x[:, 1], -1e200)]))
    return trained(data, MODELS)


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    run.save(folder, {})
    return folder


@pytest.mark.parametrize("name", MODELS)
def test_noise_moves_no_score_and_a_huge_value_is_a_missing_one(folder, spark, name):
    usual = {"noise": 0.3, "kind": "a", "twins": 0.3, "huge": None, "v": [0.3, None]}
    changes = [
        {},
        {"twins": 0.1 + 0.2},
        {"noise": 0.3001, "v": [0.3001, None]},
        {"huge": -1e308, "v": [1e308, 1e308]},
        {"huge": 0.0, "v": [0.3, 0.0]},
    ]
    rows = spark.createDataFrame(pa.Table.from_pylist([usual | change for change in changes]))
    scores = load_model(spark, f"{folder}/{name}").transform(rows).toPandas()["probability"]
    assert 0 < scores[0] < 1
    np.testing.assert_allclose(scores[:4], scores[0], rtol=1e-9)


def test_a_huge_weight_is_named(table, trained):
    with pytest.raises(InputError, match=r"weight 'w' is over 1e\+50, too large to compute with, in 1 rows"):
        trained(table(rows=50).assign(w=[1e308] + [1.0] * 49), MODELS, roles={"weight": "w"})
